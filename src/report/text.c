#include "report/report.h"

#include "base/macros.h"
#include "report/counter_table.h"
#include "report/phrases.h"
#include "report/rank_states.h"

#include <string.h>

struct limits {
    size_t findings, ranks, functions, warnings;
};

static void print_title(const struct summary *summary, FILE *out)
{
    const struct set_reader *set = summary->set;
    fprintf(out, "%s: %s on %s", phrase("%s", set->job->program).text,
            phrase_count(set->ranks.count, "rank").text,
            phrase_count(set->nodes.count, "node").text);
    if (summary_runtime_ns(summary) != UNKNOWN)
        fprintf(out, ", %s", phrase_duration((double)summary_runtime_ns(summary)).text);
    if (!summary->is_complete)
        fputs(set_reader_has_running_rank(set) ? ", still running" : ", incomplete", out);
    fputc('\n', out);
}

static void print_deadlock(const struct summary *summary, const struct finding *finding,
                           size_t max_lines, FILE *out)
{
    const rank_vec *cycle = &finding->culprits;
    fprintf(out, "\nDeadlock%s: a cycle of %s.\n",
            finding->depends_on_threads ? ", unless another thread ends it" : "",
            phrase_count(cycle->count, "rank").text);
    for (size_t i = 0; i < MIN(cycle->count, max_lines); i++)
        fprintf(out, "  Rank %u, in %s, waits for rank %u.\n", cycle->items[i],
                phrase_site(summary->ranks[cycle->items[i]].last.site).text,
                cycle->items[(i + 1) % cycle->count]);
    if (cycle->count > max_lines)
        fprintf(out, "  And so on, back to rank %u.\n", cycle->items[0]);
}

static void print_finding(const struct summary *summary, const struct finding *finding, FILE *out)
{
    struct phrase who = phrase_ranks(&finding->culprits);
    bool is_one = finding->culprits.count == 1;
    who.text[0] = 'R';
    if (finding->kind == FINDING_MISSING) {
        fprintf(out, "\n%s %s missing from a collective.\n  %s waited in %s, for %s in all.\n",
                who.text, is_one ? "is" : "are", phrase_count(finding->waits, "rank").text,
                phrase_site(finding->site).text, phrase_duration(finding->lost_ns).text);
        return;
    }
    double all_ns = (double)summary_runtime_ns(summary) * (double)summary->set->ranks.count;
    fprintf(out, "\n%s kept others waiting for %s, %.0f%% of all ranks' time.\n", who.text,
            phrase_duration(finding->lost_ns).text, 100 * finding->lost_ns / all_ns);
    fprintf(out, "  %s reached %s late: %s waited, for %s on average.\n", is_one ? "It" : "They",
            phrase_site(finding->site).text, phrase_count(finding->waits, "call").text,
            phrase_duration(finding->lost_ns / (double)finding->waits).text);
}

static void print_findings(const struct summary *summary, const struct limits *limits, FILE *out)
{
    for (size_t i = 0; i < MIN(summary->findings.count, limits->findings); i++) {
        const struct finding *finding = &summary->findings.items[i];
        if (finding->kind == FINDING_DEADLOCK)
            print_deadlock(summary, finding, limits->ranks, out);
        else
            print_finding(summary, finding, out);
    }
    if (summary->findings.count > limits->findings)
        fprintf(out, "\n--all shows %s.\n",
                phrase_count(summary->findings.count - limits->findings, "more finding").text);
    if (summary->set->job->mode != SYSPROF__JOB__MODE__DETAIL)
        fprintf(out,
                "\nThe %s mode keeps no single calls or messages, so it cannot say who waited for "
                "whom.\n",
                summary->set->job->mode == SYSPROF__JOB__MODE__BURSTS ? "bursts" : "profile");
    else if (!summary->findings.count && summary->is_complete && summary->efficiency.is_known &&
             set_reader_has_mpi(summary->set))
        fprintf(out,
                "\nThe ranks spent %.0f%% of their time in MPI. No single late call explains much "
                "of it.\n",
                100 * (1 - summary->efficiency.parallel));
}

static void print_figures(const struct summary *summary, FILE *out)
{
    const struct efficiency *efficiency = &summary->efficiency;
    const struct message_total *messages = &summary->messages;
    if (!summary->set->job->records_calls || !set_reader_has_mpi(summary->set)) {
        fputs(set_reader_has_mpi(summary->set) ? "\nMPI calls were not recorded.\n"
                                               : "\nThe program did not start MPI.\n",
              out);
        return;
    }
    fputc('\n', out);
    if (efficiency->is_known)
        fprintf(out, "Efficiency  %.0f%% parallel = %.0f%% load balance x %.0f%% communication\n",
                100 * efficiency->parallel, 100 * efficiency->load_balance,
                100 * efficiency->communication);
    else
        fputs("Efficiency  unknown: part of the run was not recorded\n", out);
    if (!summary_has_timeline(summary))
        return;
    fprintf(out, "Messages    %s matched, %s", phrase_number(messages->matched).text,
            phrase_bytes(messages->bytes).text);
    if (messages->unmatched_sends || messages->unmatched_receives)
        fprintf(out, "; %s and %s unmatched%s",
                phrase_count(messages->unmatched_sends, "send").text,
                phrase_count(messages->unmatched_receives, "receive").text,
                summary->omissions.count ? ", or with an end that was not recorded" : "");
    fputc('\n', out);
}

static void print_calls(const struct summary *summary, size_t max_lines, FILE *out)
{
    size_t shown = MIN(summary->calls.count, max_lines);
    int width = (int)strlen("Over all ranks");
    for (size_t i = 0; i < shown; i++)
        width = MAX(width, (int)strnlen(summary->calls.items[i].name, 48) + 2);
    if (shown)
        fprintf(out, "\n%-*s %15s %10s %10s\n", width, "Over all ranks", "calls", "time", "bytes");
    for (size_t i = 0; i < shown; i++) {
        const struct call_total *total = &summary->calls.items[i];
        fprintf(out, "  %-*s %15s %10s", width - 2, phrase("%s", total->name).text,
                phrase_number(total->count).text, phrase_duration(total->time_ns).text);
        if (total->bytes)
            fprintf(out, " %10s", phrase_bytes(total->bytes).text);
        fputc('\n', out);
    }
    if (shown < summary->calls.count)
        fprintf(out, "  and %s; --all shows them\n",
                phrase_count(summary->calls.count - shown, "more function").text);
}

static void print_warnings(const struct summary *summary, size_t max_lines, FILE *out)
{
    size_t count = summary->warnings.count;
    if (count)
        fputs("\nWarnings\n", out);
    for (size_t i = 0; i < MIN(count, max_lines); i++)
        fprintf(out, "  %s\n", phrase("%s", summary->warnings.items[i]).text);
    if (count > max_lines)
        fprintf(out, "  and %s more; --all shows them\n", phrase_number(count - max_lines).text);
}

void report_text(const struct summary *summary, bool shows_all, FILE *out)
{
    static const struct limits screen = {3, 8, 12, 5},
                               all = {SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX};
    const struct limits *limits = shows_all ? &all : &screen;
    print_title(summary, out);
    print_findings(summary, limits, out);
    if (!summary->is_complete)
        print_rank_states(summary, limits->ranks, out);
    print_figures(summary, out);
    print_calls(summary, limits->functions, out);
    print_counters(summary, shows_all, out);
    print_warnings(summary, limits->warnings, out);
}
