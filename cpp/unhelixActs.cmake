# unhelix::acts is all headers, so it is compiled with the user's program, against the user's ACTS.
if(NOT TARGET unhelix::acts)
  add_library(unhelix::acts INTERFACE IMPORTED GLOBAL)
  set_target_properties(unhelix::acts PROPERTIES
    INTERFACE_LINK_LIBRARIES "unhelix::kernels;Acts::Core")
endif()
