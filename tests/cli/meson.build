# The writer of the manual, on a table of commands that is full of roff's and the shells' syntax.
executable('write-awkward-manual', manual_writer, 'awkward-commands.c',
  dependencies: programs['ezaf'][1])
