/* Input past these is refused. docs/limits.md lists them for users. */
#ifndef SPUR_MODEL_LIMITS_H
#define SPUR_MODEL_LIMITS_H

enum {
    LIMIT_METADATA_BYTES = 128 << 20,
    LIMIT_NESTING_DEPTH = 256,      /* of types, and of the text that declares them */
    LIMIT_EXPANDED_TYPES = 4000000, /* in one trace, with every use of an alias counted */
    LIMIT_CLASSES = 1000000,        /* event, stream and clock classes, each, in one trace */
    LIMIT_MEANT_MEMBERS = 256,      /* those of a payload that an annotation can give a meaning */
    LIMIT_SCALAR_BITS = 1024,
    LIMIT_EXPRESSION_DEPTH = 64,
    LIMIT_EXPRESSION_TERMS = 4096,
    LIMIT_RULE_BYTES = 4096,
    LIMIT_LOOKUP_BYTES = 8192, /* a path with its keys filled in */
    LIMIT_RULE_FILE_BYTES = 4 << 20,
    LIMIT_ALIGNMENT_BITS = 1 << 30,
    LIMIT_EVENT_BYTES = 128 << 20,  /* also of a packet's header and context */
    LIMIT_EVENT_VALUES = 1 << 25,   /* with every element and member counted */
    LIMIT_SEALED_BYTES = 256 << 20, /* of a sealed packet's content, stored and restored */
};

#endif
