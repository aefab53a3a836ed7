clang = find_program('clang')
bpftool = find_program('bpftool', dirs: ['/usr/sbin', '/sbin'])

# The bpf target has no system headers of its own, and borrows the host's for <linux/*.h>.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_flags = ['-target', 'bpf', '-O2', '-g', '-Wall', '-Werror',
  '-idirafter', '/usr/include' / multiarch]

skeletons = []
foreach name : ['net', 'lsm']
  compiled = custom_target(input: name + '.bpf.c', output: name + '.debug.o',
    depend_files: ['event.h', 'report.bpf.h'],
    command: [clang, bpf_flags, '-c', '@INPUT@', '-o', '@OUTPUT@'])
  stripped = custom_target(input: compiled, output: name + '.bpf.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
  skeletons += custom_target(input: stripped, output: name + '.skel.h', capture: true,
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name + '_bpf'])
endforeach
