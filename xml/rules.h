/* Applies a tree of fields by a table of rules, for the dialects that are not XML. */
#ifndef SYSPROF_XML_RULES_H
#define SYSPROF_XML_RULES_H

#include "xml/tree.h"

struct walk;

enum rule_kind {
    RULE_VALUE,       /* the option's value, with `detail` as the unit of a bare number */
    RULE_UNLESS_ZERO, /* the same, where 0 or "" means that it is not given */
    RULE_HERTZ,       /* a rate, for an option that is a period */
    RULE_NAMES,       /* adds to the option's names */
    RULE_MEMBER,      /* if true, adds `detail` to them */
    RULE_BLOCK,       /* a group whose presence turns the option on, if there is one */
    RULE_SET,         /* a group that may also be a list of those of its fields that are true */
    RULE_SKIPPED,     /* not applied, unless it is false, 0, empty or `detail` */
    RULE_HARMLESS,
    RULE_OWN,
};

struct rule {
    const char *path; /* as in "a.b"; "a.x|y|z" stands for several */
    enum rule_kind kind;
    const char *option, *detail;
    void (*apply)(struct walk *walk, const struct node *node);
    bool repeats;
};

#define RULE(path_, kind_, ...)                                                                    \
    {                                                                                              \
        .path = (path_), .kind = RULE_##kind_, __VA_ARGS__                                         \
    }
#define OWN(path_, function, ...) RULE(path_, OWN, .apply = (function), __VA_ARGS__)

struct dialect {
    const struct rule *rules; /* they end with an empty one */
    bool is_json;             /* a setting may be {"value": v} or {"enabled": b} */
    size_t state_size;
    void (*finish)(struct walk *walk);
};

struct walk {
    const struct dialect *dialect;
    struct source *source;
    void *state;
    const struct node *root;
    const struct rule *rule;
    char path[256]; /* of the current node */
};

void dialect_apply(const struct dialect *dialect, struct source *source, const struct node *root);

/* How many of the root's fields it knows, or nearly. */
size_t dialect_likeness(const struct dialect *dialect, const struct node *root);

/* For rules of their own. */
static inline struct spot walk_spot(const struct walk *walk, const struct node *node)
{
    return (struct spot){node->line, walk->path};
}

/* `names` is as in "x|y|z". */
bool rule_names_include(const char *names, const char *name);

void walk_children(struct walk *walk, const struct node *node);
void walk_unknown(struct walk *walk, const struct node *node, const char *known_names);

/* These give an error if the node is not what they want, and then NULL or false. */
const char *walk_value(struct walk *walk, const struct node *node);
bool walk_switch(struct walk *walk, const struct node *node);
bool walk_number(struct walk *walk, const struct node *node, int64_t *number);
bool walk_is_group(struct walk *walk, const struct node *node);

void walk_set(struct walk *walk, const struct node *node, const char *option, const char *value);
void walk_set_number(struct walk *walk, const struct node *node, const char *option, int64_t number,
                     const char *unit);
void walk_set_field(struct walk *walk, const struct node *node, const char *list, const char *field,
                    void *item);

#endif
