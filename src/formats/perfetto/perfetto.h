/* Perfetto's protobuf. docs/exports.md says what is written, and docs/inputs.md what is read. */
#ifndef SPUR_FORMATS_PERFETTO_PERFETTO_H
#define SPUR_FORMATS_PERFETTO_PERFETTO_H

#include "model/exporter.h"

extern const struct export_format perfetto_export;
extern const struct source_format perfetto_source;

#endif
