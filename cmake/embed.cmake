# usage: cmake -DFILES=LIST -DOUTPUT=FILE -P embed.cmake
# Writes the table of src/viewer/assets.h.

set(arrays "#include \"viewer/assets.h\"\n")
set(table "const struct asset assets[] = {\n")
foreach(file ${FILES})
  get_filename_component(name ${file} NAME)
  string(MAKE_C_IDENTIFIER "file_${name}" array)
  file(READ ${file} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}};\n")
  string(APPEND table "    {\"${name}\", ${array}, sizeof ${array}},\n")
endforeach()
file(WRITE ${OUTPUT} "${arrays}${table}    {0}};\n")
