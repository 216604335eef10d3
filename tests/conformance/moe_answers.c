/* `moe` in f64, written from its definition.
 *
 * Where that would take too long, tokens are copies of a few originals. Each original then passes
 * through each expert once, and every output is still checked. */
#include <stdlib.h>

#include "moe.h"

enum { WHOLE_WORK = 64 << 20, FEW_ORIGINALS = 5 }; /* the work is in multiply-adds */

/* The gradient jumps at the limit, so a backward case keeps h this share of the limit away. That is
 * about ten standard deviations of the error in h when weights are rounded to bf16. */
#define CLAMP_MARGIN (1.0 / 128)

/* An original's way through the expert in hand. */
typedef struct {
    int64_t original;
    double *x, *grad_y, *out; /* [hidden] */
    double *h;                /* [2 * inner], and then its gradient */
    double *z, *grad_z;       /* [inner] */
    double grad_gamma, gamma_squares;
} passage;

typedef struct {
    const test_operand *operands;
    const moe_details *details;
    const moe_case *spec;
    int64_t originals;
    int64_t *original_of; /* each token's */
    bool *needs_drawing;  /* of each original */
    passage *passages;
    int64_t passage_count, expert;
    float *row;
} solver;

static double *new_doubles(int64_t count) { return allocate_zeroed(count * 8); }

/* Four sums, since one would wait on every addition. */
static double dot(const double *a, const float *b, int64_t count) {
    double sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (int lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

static void add_multiple(double *sums, double factor, const float *row, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        sums[i] += factor * row[i];
}

/* Decodes into `row`, and returns the row's bias. */
static double load_row(const solver *s, int weight, int64_t row) {
    const packed_layout *layout = weight == DOWN ? &s->details->down : &s->details->gate_up;
    const host_array *bias = &s->operands[weight == DOWN ? DOWN_BIAS : GATE_UP_BIAS].array;
    int64_t index = s->expert * layout->shape[1] + row, k = layout->shape[2];
    packed_values(s->operands + weight, layout, index * k, k, s->row);
    return bias->dtype ? array_get(bias, index) : 0;
}

static double limit_of(const moe_case *spec) {
    return spec->silu ? INFINITY : spec->limit != 0 ? spec->limit : 7;
}

/* Gives z, and turns h into its gradient. */
static void activate(const solver *s, passage *p) {
    const moe_case *spec = s->spec;
    const double limit = limit_of(spec);
    const double alpha = spec->silu ? 1 : spec->alpha != 0 ? spec->alpha : 1.702;
    for (int64_t j = 0; j < spec->inner; j++) {
        double *gate = &p->h[spec->silu ? j : 2 * j], *up = gate + (spec->silu ? spec->inner : 1);
        double nearest = fmin(fabs(*gate - limit), fabs(fabs(*up) - limit));
        s->needs_drawing[p->original] |= spec->backward && nearest < CLAMP_MARGIN * limit;
        double g = fmin(*gate, limit), u = fmax(fmin(*up, limit), -limit) + !spec->silu;
        double sigmoid = 1 / (1 + exp(-alpha * g));
        p->z[j] = g * sigmoid * u;
        *gate = *gate > limit ? 0 : p->grad_z[j] * u * sigmoid * (1 + alpha * g * (1 - sigmoid));
        *up = fabs(*up) > limit ? 0 : p->grad_z[j] * g * sigmoid;
    }
}

static void add_gamma_term(passage *p, double term) {
    p->grad_gamma += term;
    p->gamma_squares += term * term;
}

static void pass_through(const solver *s) {
    const int64_t hidden = s->spec->hidden, inner = s->spec->inner;
    passage *first = s->passages, *end = first + s->passage_count;
    for (int64_t row = 0; row < 2 * inner; row++) {
        double bias = load_row(s, GATE_UP, row);
        for (passage *p = first; p < end; p++)
            p->h[row] = bias + dot(p->x, s->row, hidden);
    }
    for (int64_t row = 0; row < hidden && s->spec->backward; row++) {
        double bias = load_row(s, DOWN, row);
        for (passage *p = first; p < end; p++) {
            add_multiple(p->grad_z, p->grad_y[row], s->row, inner);
            add_gamma_term(p, p->grad_y[row] * bias);
        }
    }
    for (passage *p = first; p < end; p++) {
        activate(s, p);
        for (int64_t j = 0; j < inner; j++)
            add_gamma_term(p, p->grad_z[j] * p->z[j]);
    }
    for (int64_t row = 0; row < (s->spec->backward ? 2 * inner : hidden); row++) {
        double bias = load_row(s, s->spec->backward ? GATE_UP : DOWN, row);
        for (passage *p = first; p < end; p++)
            if (s->spec->backward)
                add_multiple(p->out, p->h[row], s->row, hidden);
            else
                p->out[row] = bias + dot(p->z, s->row, inner);
    }
}

/* Opens one if the token's original has none yet. */
static passage *passage_of(solver *s, int64_t token) {
    const int64_t hidden = s->spec->hidden, inner = s->spec->inner;
    passage *p = s->passages;
    for (; p < s->passages + s->passage_count; p++)
        if (p->original == s->original_of[token])
            return p;
    s->passage_count++;
    double *x = new_doubles(3 * hidden + 4 * inner), *h = x + 3 * hidden;
    *p = (passage){s->original_of[token],  x, x + hidden, x + 2 * hidden, h, h + 2 * inner,
                   .grad_z = h + 3 * inner};
    for (int64_t i = 0; i < hidden; i++) {
        p->x[i] = array_get(&s->operands[X].array, token * hidden + i);
        if (s->spec->backward)
            p->grad_y[i] = array_get(&s->operands[GRAD_Y].array, token * hidden + i);
    }
    return p;
}

static void add_pair(solver *s, int64_t pair) {
    const host_array *gammas = &s->operands[GAMMAS].array;
    const int64_t token = pair / s->spec->routing.top_k, hidden = s->spec->hidden;
    const passage *p = passage_of(s, token);
    const double gamma = gammas->dtype ? array_get(gammas, pair) : 1;
    for (int64_t i = 0; i < hidden; i++)
        s->details->out[token * hidden + i] += gamma * p->out[i];
    s->details->grad_gammas[pair] = p->grad_gamma;
    s->details->gamma_sizes[pair] = sqrt(p->gamma_squares);
}

static void solve_expert(solver *s, const bool *drawn) {
    const host_array *ids = &s->operands[IDS].array;
    const int64_t top_k = s->spec->routing.top_k;
    for (int64_t pair = 0; pair < ids->count; pair++)
        if (array_integer(ids, pair) == s->expert && drawn[s->original_of[pair / top_k]])
            passage_of(s, pair / top_k);
    if (!s->passage_count)
        return;
    pass_through(s);
    for (int64_t pair = 0; pair < ids->count; pair++)
        if (array_integer(ids, pair) == s->expert && drawn[s->original_of[pair / top_k]])
            add_pair(s, pair);
    for (; s->passage_count; s->passage_count--)
        free(s->passages[s->passage_count - 1].x);
}

/* The size of x that gives h its spread, judged by the first rows of gate_up. */
static float input_size(solver *s) {
    int64_t rows = s->spec->routing.experts ? um_min(2 * s->spec->inner, 32) : 0;
    double squares = 0;
    for (int64_t row = 0; row < rows; row++) {
        load_row(s, GATE_UP, row);
        for (int64_t i = 0; i < s->spec->hidden; i++)
            squares += s->row[i] * s->row[i];
    }
    return squares > 0 ? moe_spread(s->spec) / (float)sqrt(squares / (double)rows) : 1;
}

static void draw_token(const solver *s, int64_t token, float size, random_source random) {
    for (int64_t i = token * s->spec->hidden; i < (token + 1) * s->spec->hidden; i++) {
        array_set(&s->operands[X].array, i, random_normal(&random) * size);
        if (s->spec->backward)
            array_set(&s->operands[GRAD_Y].array, i, random_normal(&random));
        s->details->out[i] = 0;
    }
}

/* Large enough to reach the clamps often, unless no token could then keep clear of them. */
float moe_spread(const moe_case *spec) {
    bool must_keep_clear = spec->backward && !spec->silu;
    float unit = spec->silu ? 1 : (float)limit_of(spec) / 7;
    return unit * (!must_keep_clear ? 3 : spec->routing.top_k * spec->inner <= 400 ? 2.5f : 1);
}

void moe_draw_and_solve(const test_operand *operands, moe_details *details, random_source *random) {
    const moe_case *spec = &details->spec;
    const int64_t tokens = spec->tokens, pairs = tokens * spec->routing.top_k;
    const bool whole = 3 * pairs * spec->hidden * spec->inner <= WHOLE_WORK;
    solver s = {operands, details, spec, .originals = whole ? tokens : FEW_ORIGINALS};
    details->out = new_doubles(tokens * spec->hidden);
    details->grad_gammas = new_doubles(pairs);
    details->gamma_sizes = new_doubles(pairs);
    s.original_of = allocate_zeroed(tokens * 8);
    s.needs_drawing = allocate_zeroed(s.originals);
    s.passages = allocate_zeroed(s.originals * (int64_t)sizeof(passage));
    s.row = allocate_zeroed(um_max(spec->hidden, spec->inner) * 4);
    bool *drawn = allocate_zeroed(s.originals);
    for (int64_t token = 0; token < tokens; token++)
        s.original_of[token] = whole ? token : random_below(random, s.originals);

    const float size = input_size(&s);
    memset(s.needs_drawing, true, (size_t)s.originals);
    while (memchr(s.needs_drawing, true, (size_t)s.originals)) {
        memcpy(drawn, s.needs_drawing, (size_t)s.originals);
        memset(s.needs_drawing, false, (size_t)s.originals);
        const uint64_t seed = random_bits(random);
        for (int64_t token = 0; token < tokens; token++)
            if (drawn[s.original_of[token]])
                draw_token(&s, token, size, (random_source){seed + (uint64_t)s.original_of[token]});
        for (s.expert = 0; s.expert < spec->routing.experts; s.expert++)
            solve_expert(&s, drawn);
    }
    free(s.original_of);
    free(s.needs_drawing);
    free(s.passages);
    free(s.row);
    free(drawn);
}
