executable('foster', 'foster.c')

# Copies of the programs in which an allocation can be made to fail. ASan has its own allocator.
if not sanitized
  foreach name, parts : programs
    executable(name, parts[0], 'scarce.c', sanitizer_options, dependencies: parts[1],
      link_args: '-Wl,--wrap=getpwuid')
  endforeach
  executable('ezaf-jail-init', init_main, 'scarce.c', sanitizer_options, c_args: '-DWRAPPED',
    dependencies: [init, base_static],
    link_args: [init_link_args, '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=getpwuid'])
endif
