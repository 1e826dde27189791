/* Carries undefined values through calls, which copy parameters between local frames unseen; and finds the calls that
 * a thread is in. */
#include "exec/call.h"
#include "tools/check/state.h"

static uint32_t linkage(const struct warp *warp, uint32_t frame, unsigned slot, unsigned lane)
{
    return warp->registers[(size_t)(frame + slot) * WARP_SIZE + lane];
}

static uint32_t callers_frame(uint32_t frame, const struct op *call)
{
    return frame - ((const struct call_site *)call->detail)->caller->frame_slots;
}

/* Where the frame of the function that the step calls will start. */
static uint32_t callees_base(const struct visit *visit, unsigned lane)
{
    return (uint32_t)round_up(linkage(visit->warp, visit->warp->frame, SLOT_STACK_TOP, lane),
                              visit->grid->launch->kernel->frame_align);
}

const struct op *enclosing_call(const struct visit *visit, unsigned lane, unsigned depth)
{
    const struct op *call = NULL;
    for (uint32_t frame = visit->warp->frame; frame; frame = callers_frame(frame, call)) {
        call = &visit->warp->code[linkage(visit->warp, frame, SLOT_RETURN, lane) - 1];
        if (!depth--)
            return call;
    }
    return NULL;
}

/* Of a byte of local memory. */
static uint32_t origin_at(const struct checked_warp *own, unsigned lane, uint64_t offset)
{
    size_t word = ((size_t)lane * own->local_bytes + offset) / WORD_BYTES;
    return offset < own->local_bytes && !own->local.written[word] ? own->local.origins[word] : 0;
}

static void copy_origins(const struct checked_warp *own, unsigned lane, uint32_t to, uint64_t from, uint32_t bytes)
{
    for (uint32_t done = 0; done < bytes && to + done < own->local_bytes; done += WORD_BYTES) {
        size_t word = ((size_t)lane * own->local_bytes + to + done) / WORD_BYTES;
        own->local.origins[word] = origin_at(own, lane, from + done);
        own->local.written[word] = own->local.origins[word] ? 0 : WHOLE_WORD;
    }
}

static void check_passed(const struct visit *visit, unsigned lane, uint64_t offset, uint64_t bytes)
{
    for (uint64_t done = 0; done < bytes; done += WORD_BYTES)
        if (origin_at(visit->own, lane, offset + done))
            report_use(visit, origin_at(visit->own, lane, offset + done), "is passed to the system");
}

/* No more than the format takes, so that what lies beyond its arguments is not blamed. */
static uint64_t least_printed_bytes(const struct address_space *memory, uint64_t format)
{
    uint64_t bytes = 0;
    bool is_in_conversion = false;
    for (const uint8_t *letter; (letter = address_reach(memory, format, 1, INTENT_READ)) && *letter; format++) {
        bool converts = is_in_conversion && strchr("diouxXcaAeEfFgGsp", *letter);
        bytes += !converts ? 0 : strchr("diouxXc", *letter) ? 4 : 8;
        is_in_conversion = !converts && is_in_conversion != (*letter == '%');
    }
    return bytes;
}

static void check_system_call(const struct visit *visit, unsigned lane, uint32_t base)
{
    const struct call_site *site = visit->op->detail;
    uint64_t words[2] = {0};
    FOR_EACH_ITEM(argument, &site->arguments)
        check_passed(visit, lane, base + argument->caller_offset, argument->bytes);
    FOR_EACH_ITEM(result, &site->results)
        copy_origins(visit->own, lane, base + result->caller_offset, UINT32_MAX, result->bytes);
    if (strcmp(site->system->name, "vprintf") != 0)
        return;
    for (size_t i = 0; i < 2; i++)
        for (size_t byte = 0; byte < MIN(site->arguments.items[i].bytes, sizeof *words); byte++)
            words[i] |= (uint64_t)*local_place(visit->warp, lane, base + site->arguments.items[i].caller_offset + byte)
                        << 8 * byte;
    if (space_of(words[1]) == SPACE_LOCAL)
        check_passed(visit, lane, (uint32_t)words[1], least_printed_bytes(visit->grid->launch->memory, words[0]));
}

/* Whatever an earlier call left where the callee's own variables will lie means nothing to this one. */
void begin_frame(const struct visit *visit)
{
    const struct routine *callee = ((const struct call_site *)visit->op->detail)->callee;
    const struct checked_warp *own = visit->own;
    FOR_EACH_BIT(lane, callee ? visit->lanes : 0) {
        uint64_t base = callees_base(visit, (unsigned)lane);
        uint64_t end = MIN(base + callee->frame_bytes, own->local_bytes);
        for (uint64_t at = round_up(base + callee->function->signature.bytes, WORD_BYTES); at < end; at += WORD_BYTES) {
            size_t word = (lane * own->local_bytes + at) / WORD_BYTES;
            own->local.written[word] = 0;
            own->local.origins[word] = 0;
        }
    }
}

void follow_call(const struct visit *visit)
{
    const struct warp *warp = visit->warp;
    const struct call_site *site = visit->op->detail;
    FOR_EACH_BIT(lane, visit->lanes) {
        uint32_t base = linkage(warp, warp->frame, SLOT_FRAME_BASE, lane);
        uint32_t callee = callees_base(visit, (unsigned)lane);
        if (site->system)
            check_system_call(visit, lane, base);
        else
            FOR_EACH_ITEM(argument, &site->arguments)
                copy_origins(visit->own, lane, callee + argument->callee_offset, base + argument->caller_offset,
                             argument->bytes);
    }
}

void follow_return(const struct visit *visit)
{
    const struct warp *warp = visit->warp;
    FOR_EACH_BIT(lane, warp->frame ? visit->lanes : 0) {
        const struct op *call = enclosing_call(visit, lane, 0);
        uint32_t base = linkage(warp, warp->frame, SLOT_FRAME_BASE, lane);
        uint32_t caller = linkage(warp, callers_frame(warp->frame, call), SLOT_FRAME_BASE, lane);
        FOR_EACH_ITEM(result, &((const struct call_site *)call->detail)->results)
            copy_origins(visit->own, lane, caller + result->caller_offset, base + result->callee_offset, result->bytes);
    }
}

bool follow_parameter(const struct visit *visit, uint32_t loaded[MOST_LOADED][WARP_SIZE])
{
    const struct checked_warp *own = visit->own;
    uint32_t each = type_bytes(visit->op->type), any = 0;
    for (unsigned i = 0; i < visit->op->vector; i++)
        FOR_EACH_BIT(lane, visit->lanes) {
            uint64_t offset = (uint32_t)lane_address(visit->warp, visit->op, lane) + i * each;
            if (!visit->traits->writes)
                any |= loaded[i][lane] = origin_at(own, lane, offset);
            for (uint64_t at = offset; visit->traits->writes && at < MIN(offset + each, own->local_bytes);
                 at += WORD_BYTES) {
                size_t word = (lane * own->local_bytes + at) / WORD_BYTES;
                /* A word is defined if any byte of it is, and small parameters share words. */
                own->local.origins[word] = each < WORD_BYTES ? 0 : origin_of_input(visit, 1 + i, lane);
                own->local.written[word] = own->local.origins[word] ? 0 : WHOLE_WORD;
            }
        }
    return any;
}
