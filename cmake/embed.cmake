# embed_files(TARGET SYMBOL FILE [SYMBOL FILE ...]) defines `std::string_view tensorloupe::embedded::SYMBOL()` for each.
function(embed_files target)
  set(source "#include <string_view>\n")
  set(files "")
  while(ARGN)
    list(POP_FRONT ARGN symbol file)
    list(APPEND files "${file}")
    set(label "tensorloupe_embedded_${symbol}")
    string(APPEND source
      "asm(\".pushsection .rodata\\n${label}: .incbin \\\"${file}\\\"\\n${label}_end: .byte 0\\n.popsection\");\n"
      "extern \"C\" const char ${label}[], ${label}_end[];\n"
      "namespace tensorloupe::embedded { std::string_view ${symbol}() { return {${label}, ${label}_end}; } }\n")
  endwhile()
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${target}_embedded.cpp")
  file(CONFIGURE OUTPUT "${output}" CONTENT "${source}" @ONLY)
  set_source_files_properties("${output}" PROPERTIES OBJECT_DEPENDS "${files}")
  target_sources(${target} PRIVATE "${output}")
endfunction()

function(find_font variable name)
  find_file(${variable} ${name} REQUIRED PATH_SUFFIXES fonts share/fonts/truetype/ubuntu share/fonts/truetype/dejavu
            PATHS /usr)
endfunction()
