"""False alarms, coverage and power of the A/B tests."""

import numpy as np
import pyarrow as pa
import tea_tasting as tt
import ville
from populations import populations
from scipy import stats
from study_means import share
from study_order import ALIKE
from tables import show

import tailsafe as ts
from tailsafe.experiments.difference import Arm, approximate_differences
from tailsafe.intervals.settings import Settings
from tailsafe.summaries.summary import Summaries

SPLITS = (0.5, 0.25, 0.1)
SPLIT_NAMES = ["50/50", "75/25", "90/10"]
TOTAL = 10_000
LOOKS = 400


def limits(control, treatment):
    """What `compare` gives for each pair of rows, from the code that it runs, without the lift."""
    arms = (
        Summaries.of(x.ravel(), 64, np.arange(len(x) + 1) * x.shape[1])
        for x in (control, treatment)
    )
    found, _ = approximate_differences(*map(Arm, arms), Settings())
    return found.low, found.high


def excludes(control, treatment, value=0.0):
    low, high = limits(control, treatment)
    return (low > value) | (high < value)


def first_alarm(values, treated, horizon=None):
    """The first of 400 even looks that excludes 0, as a count of values, or infinity."""
    stops = np.arange(1, LOOKS + 1) * len(values) // LOOKS
    arms = (
        Summaries.empty(64).after_each(values[arm], np.cumsum(arm)[stops - 1])
        for arm in (~treated, treated)
    )
    settings = Settings(anytime=True, horizon=horizon)
    _, pvalues = approximate_differences(*map(Arm, arms), settings)
    alarms = pvalues < 0.05
    return stops[alarms.argmax()] if alarms.any() else np.inf


def welch(control, treatment):
    return stats.ttest_ind(control, treatment, axis=1, equal_var=False).pvalue < 0.05


def sizes(split, runs):
    return (runs, round(TOTAL * (1 - split))), (runs, round(TOTAL * split))


def _false_alarm_rows(folder):
    for name, law in populations(folder, 1.5).items():
        rng, once, always = np.random.default_rng(5), [], []
        for split in SPLITS:
            arms = [law.draw(rng, size) for size in sizes(split, 5000)]
            once.append(f"{share(excludes(*arms))} ({share(welch(*arms))})")
            streams = [
                (law.draw(rng, 2 * TOTAL), rng.random(2 * TOTAL) < split) for _ in range(1000)
            ]
            peer = ville.AsymptoticABTest(propensity=split, t_opt=4000)
            theirs = [peer.fit(*stream).stopping_time() is not None for stream in streams]
            always.append(f"{share([first_alarm(*s) < np.inf for s in streams])} ({share(theirs)})")
        yield name, *once, *always


def false_alarms(folder):
    header = [
        "Population",
        *(f"{looks}, {split}" for looks in ("One look", "Peeking") for split in SPLIT_NAMES),
    ]
    show(
        "A/A false alarms, with Welch's and ville's in brackets", header, _false_alarm_rows(folder)
    )


def _derived_alarm(rng, law, split, kind):
    n = 4000
    level, orders = rng.lognormal(0, 0.5, n), 1 + rng.poisson(1, n)
    user = np.repeat(np.arange(n), orders) if kind == "unit" else np.arange(n)
    value = law.draw(rng, len(user)) * level[user]
    columns = {"y": value, "arm": (user < split * n).astype(int)}
    if kind == "covariate":
        columns[kind] = np.where(rng.random(n) < 0.5, value, law.draw(rng, n) * level)
    else:
        columns |= {"unit": user} if kind == "unit" else {"y": value * orders, kind: orders}
    return (
        ts.compare_by(pa.table(columns), "y", arm="arm", control=0, **{kind: kind})[1].pvalue < 0.05
    )


def derived(folder):
    kinds = ("covariate", "denominator", "unit")

    def rows():
        for name, law in populations(folder, 1.5).items():
            rng = np.random.default_rng(6)
            yield (
                name,
                *(
                    " / ".join(
                        share([_derived_alarm(rng, law, s, kind) for _ in range(2000)])
                        for s in SPLITS
                    )
                    for kind in kinds
                ),
            )

    show(
        "A/A false alarms at one look, at 50/50, 75/25 and 90/10",
        ["Population", *(f"`{kind}`" for kind in kinds)],
        rows(),
    )


def _power_rows(folder):
    for name, law in populations(folder, 1.5).items():
        rng = np.random.default_rng(7)
        (a, b), gain = law.draw(rng, (2, 5000, 5000)), 0.1 * law.mean
        converted = (x * (rng.random(x.shape) < rate) for x, rate in ((a, 0.5), (b, 0.55)))
        covered = (
            ~excludes(a, b + gain, gain),
            ~excludes(a, 1.1 * b, gain),
            ~excludes(*converted, gain / 2),
        )
        # An effect that Welch's test finds about half of the time.
        shift = 2 * np.median(np.hypot(a.std(axis=1), b.std(axis=1))) / np.sqrt(5000)
        powers = [
            excludes(a, moved).mean() / welch(a, moved).mean()
            for moved in (b + shift, b * (1 + shift / law.mean))
        ]
        stops = []
        for _ in range(400):
            treated = rng.random(2 * TOTAL) < 0.5
            values = law.draw(rng, 2 * TOTAL) * np.where(treated, 1 + 2.5 * shift / law.mean, 1)
            peer = ville.AsymptoticABTest(t_opt=TOTAL).fit(
                values - law.mean * (name == "normal"), treated
            )
            stops.append([first_alarm(values, treated, TOTAL // 2), peer.stopping_time() or np.inf])
        ours, theirs = np.median(stops, axis=0)
        yield (
            name,
            " / ".join(map(share, covered)),
            " / ".join(f"{p:.2f}" for p in powers),
            f"{ours / theirs:.2f}",
        )


def power(folder):
    header = [
        "Population",
        "Coverage of 10%: shift / scaling / conversion",
        "Power over Welch's: shift / scaling",
        "Median stopping time over ville's",
    ]
    show("Real effects at 50/50", header, _power_rows(folder))


def power_by_split(folder):
    """The treatment is scaled so that Welch's test, if it held its level, would find about half."""

    def cell(law, split):
        rng = np.random.default_rng(24)
        a, b = (law.draw(rng, size) for size in sizes(split, 2000))
        spread = np.median(np.hstack([a, b]).std(axis=1))
        error = spread * np.sqrt(1 / a.shape[1] + 1 / b.shape[1])
        factor = 1 + 2 * error / law.mean
        found = (limits(a, b * factor)[0] > 0, limits(a, b / factor)[1] < 0)
        peer = (
            stats.ttest_ind(moved, a, axis=1, equal_var=False, alternative=side).pvalue < 0.025
            for moved, side in ((b * factor, "greater"), (b / factor, "less"))
        )
        pairs = zip(found, peer, strict=True)
        return " / ".join(f"{ours.mean():.0%} ({theirs.mean():.0%})" for ours, theirs in pairs)

    splits = (*SPLITS, 0.75, 0.9)
    show(
        "Power for a rise / a fall, with Welch's in brackets",
        ["Population", *SPLIT_NAMES, "25/75", "10/90"],
        ((name, *(cell(law, s) for s in splits)) for name, law in populations(folder, 1.5).items()),
    )


def _permutation_finds(rng, control, treatment):
    """Whether the treatment's sum is in a 2.5% tail of 400 random arms of its size."""
    both = np.r_[control, treatment]
    sums = np.array([rng.choice(both, len(treatment), replace=False).sum() for _ in range(400)])
    return min((sums >= treatment.sum()).mean(), (sums <= treatment.sum()).mean()) < 0.025


def small_arm_power(folder):
    def rows():
        for name, law in list(populations(folder, 1.5).items())[1:]:
            rng = np.random.default_rng(19)
            a, b = (law.draw(rng, size) for size in sizes(0.1, 2000))
            error = np.median(a.std(axis=1)) * np.sqrt(1 / a.shape[1] + 1 / b.shape[1])
            factor = 1 + 2 * error / law.mean
            moved = b * factor, b / factor
            ours = [share(excludes(a, x)) for x in moved]
            pairs = (zip(a[:200], x[:200], strict=True) for x in moved)
            theirs = [share([_permutation_finds(rng, *pair) for pair in runs]) for runs in pairs]
            low, high = limits(a, b)
            yield (
                name,
                f"{share(low > 0)} / {share(high < 0)}",
                " / ".join(ours),
                " / ".join(theirs),
            )

    header = ["Population", "A/A: higher / lower", "Power: up / down", "A permutation test's"]
    show("A small arm, at 90/10", header, rows())


def silent_arms(_):
    def rows():
        rng, treated = np.random.default_rng(20), np.arange(8 * TOTAL) % 2 == 1

        def stops(control, treatment, n):
            streams = (np.where(treated[:n], treatment(n), control(n)) for _ in range(300))
            return np.array([first_alarm(values, treated[:n]) for values in streams])

        def paying(chance, amount):
            return lambda n: (rng.random(n) < chance) * amount(n)

        fixed = paying(0.05, lambda _: 20)
        alarms = stops(fixed, paying(0.005, lambda _: 200), TOTAL) < np.inf
        yield "5% pay 20, against 0.5% who pay 200", f"{share(alarms)} false alarms"
        for name, control in (
            ("20", fixed),
            ("a lognormal amount", paying(0.05, lambda n: rng.lognormal(size=n))),
        ):
            users = np.median(stops(control, np.zeros, 4 * TOTAL)) / 2
            yield f"5% pay {name}, against nobody", f"Caught at {users:,.0f} in each arm"

    show("Peeking at an arm with no sales yet", ["Arms", "Outcome"], rows())


def before_and_after(_):
    def rows():
        for name in ("AR(0.9)", "AR(0.9), lognormal", "M/M/1 at load 0.7", "M/M/1 at load 0.9"):
            rng, cells = np.random.default_rng(23), []
            for after in (10_000, 2000):
                arms = ALIKE[name].draw(rng, (1000, 10_000)), ALIKE[name].draw(rng, (1000, after))
                cells.append(f"{share(excludes(*arms))} ({share(welch(*arms))})")
            yield name, *cells

    header = ["Rows", "10,000 against 10,000", "10,000 against 2,000"]
    show("False alarms between a before and an after, with Welch's in brackets", header, rows())


def _tail_rows(folder):
    for name, law in list(populations(folder, 1.5).items())[1:]:
        rng, cells = np.random.default_rng(8), []
        for split in (*SPLITS, 0.75, 0.9):
            light, heavy = sizes(split, 4000)
            arms = rng.exponential(law.mean, light), law.draw(rng, heavy)
            cells.append(f"{share(excludes(*arms))} ({share(welch(*arms))})")
        treated = np.arange(TOTAL) % 2 == 1
        streams = (
            np.where(treated, law.draw(rng, TOTAL), rng.exponential(law.mean, TOTAL))
            for _ in range(500)
        )
        yield name, *cells, share([first_alarm(values, treated) < np.inf for values in streams])


def unequal_tails(folder):
    header = ["Against an exponential", *SPLIT_NAMES, "25/75", "10/90", "Peeking, 50/50"]
    show(
        "False alarms between equal means with different tails, with Welch's in brackets",
        header,
        _tail_rows(folder),
    )


def agreement(_):
    rng, n = np.random.default_rng(9), 20_000
    before, orders, arm = rng.normal(50, 10, n), 1.0 + rng.poisson(2, n), rng.integers(0, 2, n)
    table = pa.table(
        {
            "y": before + 10 * orders + rng.normal(0, 8, n) + arm,
            "x": before,
            "d": orders,
            "arm": arm,
        }
    )
    cases = {
        "No option": ({}, tt.Mean("y")),
        "`covariate`": ({"covariate": "x"}, tt.Mean("y", "x")),
        "`denominator`": ({"denominator": "d"}, tt.RatioOfMeans("y", "d")),
    }

    def rows():
        for name, (options, metric) in cases.items():
            ours = ts.compare_by(table, "y", arm="arm", control=0, **options)[1].difference
            theirs = tt.Experiment(variant="arm", y=metric).analyze(table)["y"]
            low, high = theirs.effect_size_ci_lower, theirs.effect_size_ci_upper
            gap = max(abs(ours.low - low), abs(ours.high - high)) / (high - low)
            yield name, f"{gap:.2%}", f"{(ours.high - ours.low) / (high - low):.3f}"

    show(
        "Agreement with tea-tasting on well-behaved data",
        ["Metric", "Largest gap in a limit, over the width", "Width over theirs"],
        rows(),
    )
