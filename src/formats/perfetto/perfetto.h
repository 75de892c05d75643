/* A timeline as Perfetto's TrackEvent protobuf. docs/exports.md describes it. */
#ifndef SPUR_FORMATS_PERFETTO_PERFETTO_H
#define SPUR_FORMATS_PERFETTO_PERFETTO_H

#include "model/exporter.h"

extern const struct export_format perfetto_export;

#endif
