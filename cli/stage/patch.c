/*
 * Git finds the hunks, in a jail. It gets the contents under numbers, so that no name or attribute
 * of the changes has a say in how they are shown. The headings are written here.
 */
#include "cli/stage/patch.h"

#include "cli/stage/job.h"
#include "cli/stage/review.h"
#include "common/text.h"

#define COMPARED_MAX (64 * MiB)
/* Hard links cost a jail nothing, and the patch is made in memory. */
#define ALL_COMPARED_MAX (512 * MiB)
#define HEADING "diff --git a/"

/* One file of the patch. A change from a file to a link takes two. */
struct part {
	const char *path;
	struct version old, new;
	const char *note;                /* what the patch does not show of it, or NULL */
	bool left_out;                   /* its contents */
	const char *index, *hunks, *end; /* in git's output */
};

struct patch {
	const struct changes *changes;
	const struct secrets *secrets;
	struct part *parts;
	size_t count, compared_bytes;
};

static unsigned git_mode(const struct version *version)
{
	return S_ISREG(version->mode) ? S_IFREG | (version->mode & S_IXUSR ? 0755 : 0644)
				      : version->mode;
}

static void list_part(struct patch *patch, struct part part)
{
	size_t size = part.old.size + part.new.size;
	const char *why = NULL;

	if (MAX(part.old.size, part.new.size) > COMPARED_MAX)
		why = "is too large to compare";
	else if (part.old.mode && !content_exists(patch->changes->contents, &part.old))
		why = "had a content that is not at hand";
	else if (patch->compared_bytes + size > ALL_COMPARED_MAX)
		why = "is beyond what one diff compares. Name it, to see it";
	else
		patch->compared_bytes += size;
	part.left_out = why;
	part.note = why ?: part.note;
	patch->parts[patch->count++] = part;
}

static void list_parts(struct patch *patch)
{
	static const struct version none;

	FOR_CHANGES(change, patch->changes) {
		struct version old = version_has_content(&change->old) ? change->old : none;
		struct version new = version_has_content(&change->new) ? change->new : none;
		const char *note = NULL;

		/*
		 * The new content must still be seen. `git apply` refuses a new file in its place.
		 */
		if (old.mode && new.mode && !version_same_content(&old, &new) &&
		    !content_exists(patch->changes->contents, &old)) {
			old = none;
			note = "is not new: it replaces one whose content is not at hand";
		}
		if (old.mode && new.mode && S_ISLNK(old.mode) != S_ISLNK(new.mode))
			list_part(patch, (struct part){ change->path, steal_as(old, none), none });
		if (git_mode(&old) != git_mode(&new) || !version_same_content(&old, &new))
			list_part(patch, (struct part){ change->path, old, new, note });
	}
}

static int read_text(const struct patch *patch, const struct version *version, json_t **text,
		     struct error *err)
{
	automap struct mapping content = { 0 };

	try(content_map(patch->changes->contents, version, &content, err));
	*text = secrets_redact(patch->secrets, val_bytes(content.data ?: "", content.len));
	return 0;
}

static int put_side(const struct patch *patch, int job, const char *side, size_t number,
		    const struct version *version, struct error *err)
{
	autofree char *name = xasprintf("%s/%zu", side, number);
	autojson json_t *text = NULL;

	if (!version->mode)
		return 0;
	try(read_text(patch, version, &text, err));
	return job_put(job, name, json_string_value(text), json_string_length(text), err);
}

/* No line of a hunk starts like these: it has a sign in front, or is base85 without spaces. */
static void split_output(struct patch *patch, const struct buf *output)
{
	const char *end = buf_str(output) + output->len;
	struct part *part = NULL;

	for (const char *line = buf_str(output), *next; line < end; line = next) {
		next = (const char *)memchr(line, '\n', (size_t)(end - line)) ?: end - 1;
		next++;
		if (after_prefix(line, HEADING)) {
			size_t number = strtoul(line + strlen(HEADING "a/"), NULL, 10);

			part = number < patch->count ? &patch->parts[number] : NULL;
		}
		if (!part)
			continue;
		if (after_prefix(line, "index "))
			part->index = line;
		if (!part->hunks &&
		    (after_prefix(line, "@@ ") || after_prefix(line, "GIT binary ")))
			part->hunks = line;
		part->end = next;
	}
}

static int compare(struct patch *patch, bool binary, struct buf *output, struct error *err)
{
	autoclose int job = try(scratch_open(STAGE_JOB, err));

	if (mkdirat(job, "a", 0700) < 0 || mkdirat(job, "b", 0700) < 0)
		return fail(err, -errno, "cannot make git's input: %m. Check TMPDIR");
	for (size_t i = 0; i < patch->count; i++) {
		if (patch->parts[i].left_out)
			continue;
		try(put_side(patch, job, "a", i, &patch->parts[i].old, err));
		try(put_side(patch, job, "b", i, &patch->parts[i].new, err));
	}
	try(job_run(job, ASK_COMPARE, binary ? "binary\n" : "", err));
	try(job_get(job, "patch", output, err));
	split_output(patch, output);
	return 0;
}

/* Returns how many lines it added. */
static size_t add_lines(struct buf *out, const char *sign, json_t *text)
{
	size_t count = 0;

	for (const char *line = json_string_value(text); *line; count++) {
		size_t len = strcspn(line, "\n");

		buf_puts(out, sign);
		buf_add(out, line, len);
		buf_puts(out, line[len] ? "\n" : "\n\\ No newline at end of file\n");
		line += len + (line[len] != '\0');
	}
	return count;
}

/* Without git, one hunk replaces all lines. Yields whether the files are text. */
static int replace_whole(const struct patch *patch, const struct part *part, struct buf *out,
			 struct error *err)
{
	autojson json_t *old = NULL, *new = NULL;
	autobuf struct buf lines = { 0 };

	try(read_text(patch, &part->old, &old, err));
	try(read_text(patch, &part->new, &new, err));
	if (strlen(json_string_value(old)) < json_string_length(old) ||
	    strlen(json_string_value(new)) < json_string_length(new))
		return false;

	size_t removed = add_lines(&lines, "-", old), added = add_lines(&lines, "+", new);
	buf_printf(out, "@@ -%d,%zu +%d,%zu @@\n%s", removed > 0, removed, added > 0, added,
		   buf_str(&lines));
	return true;
}

static void add_name(struct buf *out, const char *lead, const char *side, const char *path,
		     const struct version *version)
{
	buf_puts(out, lead);
	quote_path(out, version->mode ? side : "", version->mode ? path : "/dev/null");
}

static void add_heading(const struct part *part, const char *path, struct buf *out)
{
	unsigned old = git_mode(&part->old), new = git_mode(&part->new);

	buf_puts(out, "diff --git ");
	quote_path(out, "a/", path);
	buf_puts(out, " ");
	quote_path(out, "b/", path);
	if (!old || !new)
		buf_printf(out, "\n%s file mode %o", new ? "new" : "deleted", old | new);
	else if (old != new)
		buf_printf(out, "\nold mode %o\nnew mode %o", old, new);
	if (part->index) {
		const char *ids = part->index + strlen("index ");

		buf_printf(out, "\nindex %.*s", (int)strcspn(ids, " \n"), ids);
		if (old == new)
			buf_printf(out, " %o", old);
	}
	buf_puts(out, "\n");
}

static int add_part(const struct patch *patch, const struct part *part, bool compared,
		    struct buf *out, struct error *err)
{
	autojson json_t *name = secrets_redact(patch->secrets, val_str(part->path));
	const char *path = json_string_value(name), *tab = strchr(path, ' ') ? "\t" : "";
	autobuf struct buf hunks = { 0 };

	/* `git apply` skips a line between two files. */
	if (part->note)
		buf_printf(out, "# The next file %s.\n", part->note);
	add_heading(part, path, out);
	if (version_same_content(&part->old, &part->new) || part->old.size + part->new.size == 0)
		return 0;
	if (part->hunks)
		buf_add(&hunks, part->hunks, (size_t)(part->end - part->hunks));
	else if (!compared && !part->left_out)
		try(replace_whole(patch, part, &hunks, err));
	if (hunks.len == 0) {
		add_name(out, "Binary files ", "a/", path, &part->old);
		add_name(out, " and ", "b/", path, &part->new);
		buf_puts(out, " differ\n");
	} else if (hunks.data[0] == '@') {
		add_name(out, "--- ", "a/", path, &part->old);
		buf_printf(out, "%s\n", part->old.mode ? tab : "");
		add_name(out, "+++ ", "b/", path, &part->new);
		buf_printf(out, "%s\n", part->new.mode ? tab : "");
	}
	buf_add(out, buf_str(&hunks), hunks.len);
	return 0;
}

int patch_make(const struct changes *changes, const struct secrets *secrets, bool binary,
	       struct buf *out, struct error *err)
{
	autofree struct part *parts = xcalloc(2 * changes->count + 1, sizeof *parts);
	struct patch patch = { changes, secrets, parts };
	autobuf struct buf output = { 0 };

	list_parts(&patch);

	bool compared = patch.count == 0 || compare(&patch, binary, &output, err) == 0;
	if (!compared)
		log_line("showing files whole, since they cannot be compared: %s", err->text);
	for (size_t i = 0; i < patch.count; i++)
		try(add_part(&patch, &parts[i], compared, out, err));
	return 0;
}

void patch_present(const struct buf *patch, bool colour, struct buf *out)
{
	static const char *const codes[128] = {
		['+'] = "\033[32m", ['-'] = "\033[31m", ['@'] = "\033[2m", ['d'] = "\033[1m"
	};
	autobuf struct buf safe = { 0 };

	text_escape(&safe, buf_str(patch), patch->len);
	for (char *rest = safe.data, *line; (line = strsep(&rest, "\n")) && rest;) {
		const char *code = colour && (uint8_t)*line < 128 ? codes[(uint8_t)*line] : NULL;

		buf_printf(out, "%s%s%s\n", code ?: "", line, code ? "\033[m" : "");
	}
}
