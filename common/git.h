/*
 * The little that EZAF reads of a repository without running git, which would run whatever the
 * repository's own files tell it to. All of these files are hostile.
 */
#pragma once

#include "common/buf.h"

/*
 * The workspace's git folder, and the one with the config and objects; both NULL if there is none.
 * A folder outside the workspace counts only if it names the workspace in return, since anyone
 * can write a .git file that points at ~/.ssh.
 */
void git_locate(const char *workspace, char **git_dir, char **common);
/* The commit that HEAD names, or NULL. */
char *git_head_commit(const char *git_dir, const char *common);
/* Calls `visit` with each path in the index, and its size. False if there is an index that cannot
 * be read. */
bool git_each_tracked(const char *git_dir, const char *common,
		      void (*visit)(const char *path, uint32_t size, void *context), void *context);
/* Calls `visit` for each setting in the text of a config. */
typedef void git_setting_fn(const char *section, const char *key, const char *value, void *context);
void git_config_each(const char *config, git_setting_fn *visit, void *context);
/* Calls `visit` with each value that `key` has in the repository's config, in whichever section. */
void git_each_setting(const char *common, const char *key,
		      void (*visit)(const char *value, void *context), void *context);
/* Appends `config` to `out` without the credentials in it. Returns whether there were any. */
bool git_config_without_secrets(const char *config, struct buf *out);
/* Appends a regular file of at most `max` bytes, and never blocks on anything else. */
bool read_regular(const char *dir, const char *name, size_t max, struct buf *out);
