// Reading the puppet's scripts.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct step {
    const struct verb *verb;
    const char *text;
    size_t longest_text;  // the room that `expand` may need
    const struct step *block, *next;
    const char *block_source;
};

extern const struct verb {
    const char *name;
    void (*act)(const char *text, const struct step *step);
} verbs[];

static _Noreturn void fail(const char *problem, const char *subject) {
    dprintf(2, "puppet: %s %s\n", problem, subject);
    _exit(99);
}

static const struct verb *find_verb(const char *name) {
    for (const struct verb *verb = verbs; verb->name; verb++)
        if (!strcmp(verb->name, name)) return verb;
    fail("unknown verb", name);
}

// Takes the text up to one of the `ends`, without the space around it.
static char *take_until(const char **source, const char *ends) {
    *source += strspn(*source, " ");
    size_t length = strcspn(*source, ends);
    char *taken = strndup(*source, length);
    *source += length;
    while (length && taken[length - 1] == ' ') taken[--length] = 0;
    return taken;
}

static const struct step *parse_block(const char **source) {
    *source += strspn(*source, " ;\n");
    if (!**source || **source == '}') return NULL;

    struct step *step = calloc(1, sizeof *step);
    step->verb = find_verb(take_until(source, " ;\n{}"));
    step->text = take_until(source, ";\n{}");
    step->longest_text = 1;
    for (const char *at = step->text; *at; at++) step->longest_text += strchr("#@", *at) ? 20 : 1;
    if (**source == '{') {
        const char *inside = ++*source;
        step->block = parse_block(source);
        if (**source != '}') fail("unclosed block", inside);
        step->block_source = strndup(inside, (*source)++ - inside);
    }
    step->next = parse_block(source);
    return step;
}

static const struct step *parse(const char *source) {
    const struct step *first = parse_block(&source);
    if (*source) fail("stray brace at", source);
    return first;
}

static void expand(const char *text, long round, long thread, char *out) {
    for (; *text; text++) {
        if (*text == '#' || *text == '@') {
            out += sprintf(out, "%ld", *text == '#' ? round : thread);
        } else if (text[0] == '\\' && text[1] == 'x') {
            *out++ = strtol((char[]){text[2], text[3], 0}, NULL, 16);
            text += 3;
        } else {
            *out++ = *text;
        }
    }
    *out = 0;
}
