# The notices of the libraries whose code is compiled into ours. Those that are only linked to come
# in their own Debian packages. arrow.cmake installs Arrow's, and scripts/bundle.py the wheel's.
function(feedline_install_notices component folder)
  foreach(package ${ARGN})
    install(FILES /usr/share/doc/${package}/copyright
            DESTINATION share/doc/${folder}/notices/${package} COMPONENT ${component} OPTIONAL)
  endforeach()
endfunction()

if(CLI11_DIR MATCHES "^/usr/(lib|share)/")
  feedline_install_notices(daemon feedline libcli11-dev libflatbuffers-dev nlohmann-json3-dev
                           libkissfft-dev)
  feedline_install_notices(client libfeedline-dev libfmt-dev nlohmann-json3-dev)
endif()
