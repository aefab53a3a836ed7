#include "cli/term/prompt.h"

#include <histedit.h>
#include <locale.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>

#include "cli/base/places.h"
#include "cli/base/signals.h"
#include "common/io.h"
#include "common/text.h"

#define HISTORY_LINES 1000
/* While this is on, a terminal brackets pasted text, so that its newlines do not send it. */
#define PASTE_ON "\033[?2004h"
#define PASTE_OFF "\033[?2004l"
#define PASTE_START "\033[200~"
#define PASTE_END L"\033[201~"

struct prompt {
	struct event_base *base;
	bool (*is_over)(void *context);
	void *context;
	EditLine *editor;
	History *history;
	char *history_path;
	bool reading, discarded, readable;
};

static struct prompt *prompt_of(EditLine *editor)
{
	void *prompt;

	el_get(editor, EL_CLIENTDATA, &prompt);
	return prompt;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	struct prompt *prompt = context;

	prompt->readable = true;
}

static bool read_byte(struct prompt *prompt, char *byte)
{
	struct event *event = event_new(prompt->base, STDIN_FILENO, EV_READ, on_readable, prompt);

	prompt->readable = false;
	event_add(event, NULL);
	while (!prompt->readable && !prompt->discarded && !prompt->is_over(prompt->context))
		event_base_loop(prompt->base, EVLOOP_ONCE);
	event_free(event);
	return prompt->readable && !prompt->discarded && read(STDIN_FILENO, byte, 1) == 1;
}

static int read_character(EditLine *editor, wchar_t *character)
{
	mbstate_t state = { 0 };

	for (char byte; read_byte(prompt_of(editor), &byte);) {
		size_t n = mbrtowc(character, &byte, 1, &state);

		if (n <= 1)
			return 1;
		if (n == (size_t)-1)
			state = (mbstate_t){ 0 };
	}
	*character = L'\0';
	return 0;
}

static unsigned char on_paste(EditLine *editor, int key)
{
	size_t len = 0, end_len = wcslen(PASTE_END);
	autofree wchar_t *text = NULL;

	for (wchar_t c; read_character(editor, &c) == 1;) {
		text = xrealloc(text, (len + 2) * sizeof *text);
		text[len++] = c == L'\r' ? L'\n' : c;
		text[len] = L'\0';
		if (len >= end_len && wcscmp(text + len - end_len, PASTE_END) == 0) {
			text[len - end_len] = L'\0';
			el_winsertstr(editor, text);
			break;
		}
	}
	return CC_REFRESH;
}

static const char *prompt_text(EditLine *editor)
{
	return "> ";
}

struct prompt *prompt_new(struct event_base *base, bool (*is_over)(void *context), void *context)
{
	struct prompt *prompt = xcalloc(1, sizeof *prompt);
	autofree char *state = place_state();
	HistEvent event;

	/* What is typed goes to the model as UTF-8, whatever the user's locale is. */
	setlocale(LC_CTYPE, "C.UTF-8");
	*prompt = (struct prompt){ base,           is_over,
				   context,        el_init("ezaf", stdin, stdout, stderr),
				   history_init(), xasprintf("%s/history", state) };
	if (!prompt->editor || !prompt->history)
		die("cannot start the line editor");
	make_dirs(state, 0700);
	history(prompt->history, &event, H_SETSIZE, HISTORY_LINES);
	history(prompt->history, &event, H_SETUNIQUE, 1);
	history(prompt->history, &event, H_LOAD, prompt->history_path);

	el_set(prompt->editor, EL_CLIENTDATA, prompt);
	el_set(prompt->editor, EL_EDITOR, "emacs");
	el_set(prompt->editor, EL_PROMPT, prompt_text);
	el_set(prompt->editor, EL_HIST, history, prompt->history);
	el_wset(prompt->editor, EL_GETCFN, read_character);
	el_set(prompt->editor, EL_ADDFN, "ezaf-paste", "Insert pasted text", on_paste);
	el_set(prompt->editor, EL_BIND, PASTE_START, "ezaf-paste", NULL);
	el_set(prompt->editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
	el_set(prompt->editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
	el_set(prompt->editor, EL_BIND, "\033[3~", "ed-delete-next-char", NULL);
	el_source(prompt->editor, NULL);
	return prompt;
}

void prompt_free(struct prompt *prompt)
{
	if (!prompt)
		return;
	el_end(prompt->editor);
	history_end(prompt->history);
	free(prompt->history_path);
	free(prompt);
}

static void remember(struct prompt *prompt, const char *line)
{
	mode_t before = umask(077);
	HistEvent event;

	history(prompt->history, &event, H_ENTER, line);
	history(prompt->history, &event, H_SAVE, prompt->history_path);
	umask(before);
}

char *prompt_read(struct prompt *prompt)
{
	bool brackets = !streq(getenv("TERM") ?: "dumb", "dumb");

	for (;;) {
		int count;

		prompt->discarded = false;
		prompt->reading = true;
		signals_carry_on();
		write_out(STDOUT_FILENO, PASTE_ON, brackets ? strlen(PASTE_ON) : 0);
		const char *line = el_gets(prompt->editor, &count);
		fflush(stdout);
		write_out(STDOUT_FILENO, PASTE_OFF, brackets ? strlen(PASTE_OFF) : 0);
		prompt->reading = false;

		size_t len = line && !prompt->discarded ? strlen(line) : 0;
		if (!line || prompt->discarded)
			write_out(STDOUT_FILENO, "\n", 1);
		if (prompt->is_over(prompt->context) || (!line && !prompt->discarded))
			return NULL;
		text_trim(&line, &len);
		if (len > 0) {
			char *text = xstrndup(line, len);

			remember(prompt, text);
			return text;
		}
	}
}

bool prompt_signal(struct prompt *prompt, int signal)
{
	if (!prompt)
		return false;
	if (signal == SIGWINCH)
		el_resize(prompt->editor);
	/* While we were stopped, the shell has had the terminal. */
	if (signal == SIGCONT && prompt->reading) {
		el_set(prompt->editor, EL_PREP_TERM, 0);
		el_set(prompt->editor, EL_PREP_TERM, 1);
		el_set(prompt->editor, EL_REFRESH);
		fflush(stdout);
	}
	prompt->discarded |= prompt->reading && signal == SIGINT;
	return prompt->reading && signal == SIGINT;
}
