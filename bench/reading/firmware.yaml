%YAML 1.2
--- !<tag:barectf.org,2020/3/config>
trace:
  type:
    native-byte-order: little-endian
    clock-types:
      cycles: {frequency: 48000000, $c-type: uint64_t, origin-is-unix-epoch: false}
    data-stream-types:
      core:
        $is-default: true
        $default-clock-type-name: cycles
        $features:
          event-record:
            type-id-field-type: {class: uint, size: 5, alignment: 1}
            timestamp-field-type: {class: uint, size: 27, alignment: 1}
        event-record-types:
          interrupt:
            payload-field-type:
              class: struct
              members:
                - line: {field-type: {class: uint, size: 6, alignment: 1}}
                - nested: {field-type: {class: uint, size: 1, alignment: 1}}
          sample:
            payload-field-type:
              class: struct
              members:
                - channel: {field-type: {class: uint, size: 3, alignment: 1}}
                - level: {field-type: {class: sint, size: 13, alignment: 1}}
                - total: {field-type: {class: uint, size: 61, alignment: 1}}
          motor:
            payload-field-type:
              class: struct
              members:
                - state:
                    field-type:
                      class: uenum
                      size: 2
                      alignment: 1
                      mappings: {IDLE: [0], RUNNING: [1], STALLED: [[2, 3]]}
                - speed: {field-type: {class: uint, size: 11, alignment: 1}}
