%YAML 1.2
--- !<tag:barectf.org,2020/3/config>
options:
  code-generation:
    prefix: three
trace:
  type:
    native-byte-order: little-endian
    clock-types:
      ticks: {frequency: 25000000, $c-type: uint32_t, origin-is-unix-epoch: false}
    data-stream-types:
      core:
        $is-default: true
        $default-clock-type-name: ticks
        $features:
          event-record:
            type-id-field-type: {class: uint, size: 16, alignment: 8}
            timestamp-field-type: {class: uint, size: 32, alignment: 8}
        event-record-types:
          one:
            payload-field-type:
              class: struct
              members:
                - number: {field-type: {class: uint, size: 32, alignment: 8}}
          pair:
            payload-field-type:
              class: struct
              members:
                - small: {field-type: {class: uint, size: 32, alignment: 8}}
                - large: {field-type: {class: uint, size: 64, alignment: 8}}
          note:
            payload-field-type:
              class: struct
              members:
                - code: {field-type: {class: uint, size: 8, alignment: 8}}
                - text: {field-type: {class: string}}
