git_sources = files('../git.c')
