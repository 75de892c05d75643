add_executable(example-shop examples/shop.c)
target_link_libraries(example-shop PRIVATE spur::tracer Threads::Threads)

if(has_reader)
  foreach(example sum write)
    add_executable(example-${example} examples/${example}.c)
    target_link_libraries(example-${example} PRIVATE spur::spur)
  endforeach()
endif()
