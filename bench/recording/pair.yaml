%YAML 1.2
--- !<tag:barectf.org,2020/3/config>
options:
  code-generation:
    prefix: pair
trace:
  type:
    native-byte-order: little-endian
    clock-types:
      ticks: {$c-type: uint64_t, origin-is-unix-epoch: false}
    data-stream-types:
      core:
        $is-default: true
        $default-clock-type-name: ticks
        $features:
          event-record:
            type-id-field-type: {class: uint, size: 16, alignment: 8}
            timestamp-field-type: {class: uint, size: 32, alignment: 8}
        event-record-types:
          pair:
            payload-field-type:
              class: struct
              members:
                - small: {field-type: {class: uint, size: 32, alignment: 8}}
                - large: {field-type: {class: uint, size: 64, alignment: 8}}
