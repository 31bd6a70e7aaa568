//! The query language, against a real index.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use regminer::{
    model::{Mark, Record, Status, TestId, Verdict},
    store::{
        Store,
        search::{Matches, Query, SearchRequest, Sort},
    },
};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{Regminer, bundle_adding, commit, failure, put_records, record};

struct Corpus {
    store: Store,
    _dir: TempDir,
}

/// Four regressions, each named by the first word of its fix.
fn corpus() -> Corpus {
    let mut pool = record("Pool: closing twice no longer blocks");
    pool.project = "acme/Pool".into();
    pool.tests = vec![TestId::new("acme.pool.PoolTest", "closeTwice")];
    (pool.verdicts.ric, pool.verdicts.buggy) = (Verdict::Hang, Verdict::Hang);
    (pool.tags, pool.marks, pool.ric_exact) = (vec!["concurrency".into(), "deadlock".into()], vec![Mark::Flaky], false);
    pool.ric_candidates.push(commit("hidden"));
    pool.dates.rfc = "2022-12-31T23:59:59Z".parse().unwrap();

    let mut csv = record("Csv: keep the last line of a UTF-8 input");
    csv.fixing.paths = vec!["src/main/java/csv/ConcurrentCharInputReader.java".into()];
    csv.verdicts.buggy = failure("java.lang.NullPointerException", "buffer is null", "csv.LineBuffer.refill");
    (csv.tags, csv.status, csv.jdk.buggy) = (vec!["io".into()], Status::Verified, 17);
    csv.dates.rfc = "2021-06-15T00:00:00Z".parse().unwrap();

    let mut tsv = record("Tsv: the line last read is kept");
    tsv.fixing.paths = csv.fixing.paths.clone();
    tsv.inducing.methods = vec!["AtomicFlag.raise".into()];
    (tsv.ric, tsv.ric_candidates, tsv.jdk.buggy) = (csv.ric, vec![csv.ric], 11);

    let mut sum = record("Sum: avoid a deadlock in the café");
    sum.dates.rfc = "2020-03-02T00:00:00Z".parse().unwrap();

    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(&dir).unwrap();
    let bundle = bundle_adding(&store, "in = new FileInputStream(name); skipBlanks();");
    store.put_regression(&csv, Some(&bundle), None, &[]).unwrap();
    put_records(&store, [pool, tsv, sum]);
    Corpus { store, _dir: dir }
}

impl Corpus {
    fn select(&self, query: &str, sort: Sort) -> Matches {
        self.store.search(&SearchRequest { sort, ..SearchRequest::all(query.parse().unwrap()) }).unwrap()
    }

    fn records(&self, query: &str, sort: Sort) -> Vec<Record> {
        self.store.regressions(&self.select(query, sort).ids).unwrap().into_iter().map(|found| found.record).collect()
    }

    fn names(&self, query: &str, sort: Sort) -> String {
        let records = self.records(query, sort);
        records
            .iter()
            .map(|record| record.fixing.subject().unwrap().split(':').next().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[track_caller]
    fn check(&self, cases: &[(&str, &str)]) {
        for (query, newest_first) in cases {
            assert_eq!(self.names(query, Sort::Newest), *newest_first, "{query}");
            assert_eq!(self.select(query, Sort::Relevance).total, newest_first.split_whitespace().count(), "{query}");
        }
    }
}

#[test]
fn words_find_identifiers_stems_synonyms_and_changed_lines() {
    corpus().check(&[
        ("", "Pool Csv Tsv Sum"),
        ("input reader", "Csv Tsv"),
        ("concurrentcharinputreader", "Csv Tsv"),
        ("CharInputReader", "Csv Tsv"),
        ("inputstream", "Csv"),
        ("untouched", ""),
        ("closed blocking", "Pool"),
        ("race", "Pool"),
        ("threads", "Pool"),
        ("DeadLock", "Pool Sum"),
        ("deadlocks -threads", "Sum"),
        ("data race", ""),
        ("atomicity", ""),
        ("atomic method:AtomicFlag.raise", "Tsv"),
        ("NPE", "Csv"),
        ("summary:hangs", "Pool"),
        ("I/O", "Csv"),
        ("utf-8 CAFE", ""),
        ("utf-8 OR CAFE", "Csv Sum"),
        ("PoolTest#closeTwice()", "Pool"),
        ("csv.ConcurrentCharInputReader#skipBlanks()", "Csv"),
        ("java.lang.NullPointerException: buffer is null", "Csv"),
        ("last line", "Csv Tsv"),
        ("\"last line\"", "Csv"),
        ("\"last line", "Csv"),
        ("line NOT utf", "Tsv"),
        ("-line", "Pool Sum"),
        ("pool OR NOT (line OR pool)", "Pool Sum"),
        ("path:reader", "Csv Tsv"),
        ("message:reader", ""),
        ("diff:\"skip blanks\" failure:refill", "Csv"),
        ("???", ""),
    ]);
}

#[test]
fn filters_select_exactly() {
    let corpus = corpus();
    let csv = corpus.records("csv", Sort::Newest).remove(0);
    corpus.check(&[
        ("project:ACME/pool", "Pool"),
        ("project:pool", "Pool"),
        ("project:acme", ""),
        ("tag:io OR tag:concurrency", "Pool Csv"),
        ("exception:NullPointerException", "Csv"),
        ("exception:java.lang.AssertionError", "Csv Tsv Sum"),
        ("verdict:hang", "Pool"),
        ("status:verified", "Csv"),
        ("flaky:yes mark:flaky exact:no", "Pool"),
        ("flaky:no", "Csv Tsv Sum"),
        ("jdk:1.8", "Pool Sum"),
        ("jdk:>=11", "Csv Tsv"),
        ("jdk:11,17 not tag:io", "Tsv"),
        ("kind:deadlock", "Pool"),
        ("since:2021 until:2021", "Csv"),
        ("date>=2021", "Pool Csv"),
        ("date:2022", "Pool"),
        ("date:>2020", "Pool Csv"),
        ("date:<2021-06-15", "Tsv Sum"),
        ("date:2020-04..2021-06-15", "Csv Tsv"),
        ("introduced:2020-02 days:>365", "Pool Csv"),
        (&format!("{:.7}", csv.rfc).to_uppercase(), "Csv"),
        (&format!("{:.8}", csv.id), "Csv"),
        (&format!("commit:{}", csv.wc), "Csv"),
        (&format!("ric:{:.5}", csv.ric), "Csv Tsv"),
        (&format!("rfc:{:.5}", csv.ric), ""),
        (&format!("ric:{}", commit("hidden")), "Pool"),
        (&format!("similar:{:.6}", csv.id), "Tsv"),
    ]);
    for (query, advice) in [
        ("status:fine", "`verified`"),
        ("date:01/02/2020", "2021-06"),
        ("date:2021-02-30", "a date"),
        ("jdk:17..8", "8..17"),
        ("tag:", "a value"),
        ("verdict:timeout", "hang"),
        ("date:soon at a.B.c(B.java:1)", "a date"),
        ("ric:xyz", "hexadecimal"),
    ] {
        let error = query.parse::<Query>().unwrap_err().to_string();
        assert!(error.contains(advice), "{query}: {error}");
    }
}

#[test]
fn a_stack_trace_finds_its_regression_however_it_is_pasted() {
    let trace = "java.lang.NullPointerException: something else (\"\n\tat java.base/java.util.Sum.get(Sum.java:1)\n\
                 \tat app//csv.LineBuffer.refill(LineBuffer.java:40)\n\
                 \tat csv.ConcurrentCharInputReader$1.run(ConcurrentCharInputReader.java:7)\n\t... 23 more";
    let corpus = corpus();
    for pasted in [trace.to_owned(), trace.replace('\n', "\r\n"), trace.replace("\n\t", "")] {
        assert_eq!(corpus.names(&pasted, Sort::Relevance), "Csv Tsv", "{pasted}");
    }
    let deep =
        format!("java.lang.StackOverflowError\n{}", "\tat csv.LineBuffer.refill(LineBuffer.java:40)\n".repeat(2000));
    for (pasted, found) in [
        (format!("Exception: it broke\nStatus: 500\n{trace}"), "Csv Tsv"),
        (format!("{trace}\n\tat acme.pool.PoolTest.closeTwice(PoolTest.java:3)"), "Pool Csv Tsv"),
        (deep, "Csv"),
        ("java.lang.NullPointerException: other words".into(), "Csv"),
        ("Exception in thread \"main\" java.lang.NullPointerException".into(), "Csv"),
        ("[ERROR] PoolTest.closeTwice:297 » NullPointer".into(), "Pool"),
        ("java.lang.NullPointerException\n\tat com.acme.Main.main(Main.java:5)".into(), ""),
        ("java.lang.AssertionError: jdk:11".into(), "Tsv"),
    ] {
        assert_eq!(corpus.names(&pasted, Sort::Relevance), found, "{pasted:.200}");
    }
    for filters in ["jdk:11", "-tag:io", "flaky:no NOT jdk:17", "(jdk:11 OR jdk:8) exact:yes", "jdk:8 OR jdk:11"] {
        let query = format!("{filters} {trace}");
        assert_eq!(corpus.names(&query, Sort::Relevance), "Tsv", "{filters}");
        assert_eq!(corpus.names(&query.parse::<Query>().unwrap().narrowed("tag:io"), Sort::Relevance), "", "{filters}");
    }
}

#[test]
fn hits_are_sorted_and_every_facet_counts_what_its_filter_selects() {
    let corpus = corpus();
    assert_eq!(corpus.names("", Sort::Oldest), "Sum Tsv Csv Pool");
    assert_eq!(corpus.names("", Sort::LongestLived), "Pool Csv Tsv Sum");
    assert_eq!(corpus.names("", Sort::ShortestLived), "Sum Tsv Csv Pool");
    assert_eq!(corpus.names("tsv OR skip", Sort::Relevance), "Tsv Csv", "a message outweighs a diff");
    let query: Query = "line OR pool".parse().unwrap();
    let facets = corpus.select("line OR pool", Sort::Relevance).facets;
    assert_eq!(
        facets.keys().collect::<Vec<_>>(),
        ["exception", "fetched", "jdk", "kind", "mark", "project", "quality", "status", "tag", "verdict", "year"]
    );
    assert_eq!(Vec::from_iter(facets["year"].iter().map(|year| &year.value)), ["2020", "2021", "2022"]);
    for (name, counted) in facets.iter().flat_map(|(name, values)| values.iter().map(move |value| (name, value))) {
        let narrowed = query.narrowed(&Query::filter(name, &counted.value));
        assert_eq!(corpus.select(&narrowed, Sort::Relevance).total as u64, counted.count, "{narrowed}");
    }
}

#[test]
fn a_value_that_nothing_has_gets_a_hint() {
    let corpus = corpus();
    for (query, hint) in [
        ("tag:concurency", "Did you mean `tag:concurrency`?"),
        ("line -project:poo", "Did you mean `project:pool`?"),
        ("exception:NullPointer", "Did you mean `exception:nullpointerexception`?"),
        ("tag:other", "There are: concurrency, deadlock, io."),
        ("kind:race", "The word `race` finds more than a tag does."),
        ("kind:data-rase", "Did you mean `tag:data-race`?"),
        ("snapshot:paper", "There is no snapshot yet."),
        ("projet:pool", "Did you mean `project:pool`?"),
        ("data race", "`tag:concurrency` finds more."),
    ] {
        let hints = corpus.select(query, Sort::Newest).hints;
        assert!(hints.len() == 1 && hints[0].ends_with(hint), "{query}: {hints:?}");
    }
    assert_eq!(corpus.select("tag:io project:pool http://example.org", Sort::Newest).hints, [""; 0]);
}

#[test]
fn a_question_shows_its_closest_matches_and_no_command_acts_on_those() {
    let regminer = Regminer::new();
    regminer.run(&["search", "pool"]).exits(0).says("The store is empty. `regminer import --catalogue`");
    let records = ["Close the pool once", "Drain the pool", "Tidy up"].map(record);
    put_records(&Store::open(regminer.data()).unwrap(), records.clone());
    let question = "which bugs leak when closing a pool?";
    let results = regminer.json(&["search", question]);
    assert_eq!(json!([results["hits"], results["relaxed"]]), json!([records[..2], "leak OR closing OR pool?"]));
    assert_eq!([regminer.total("closing of the pool"), regminer.total("close pool once")], [2, 1]);
    assert_eq!([regminer.dump(question).len() as u64, regminer.total("leak AND closing AND pool")], [0, 0]);
}

#[test]
fn pages_of_equal_scores_neither_overlap_nor_skip_across_segments() {
    let corpus = corpus();
    for batch in 0..3 {
        put_records(&corpus.store, (0..9).map(|at| record(&format!("same {batch} {at}"))));
        assert_eq!(corpus.select("same", Sort::Relevance).total, 9 * (batch + 1));
    }
    let page = |offset, limit| {
        corpus
            .store
            .search(&SearchRequest { offset, limit, ..SearchRequest::all("same".parse().unwrap()) })
            .unwrap()
            .ids
    };
    let paged: Vec<_> = (0..8).flat_map(|number| page(number * 4, 4)).collect();
    assert_eq!((paged.len(), paged.is_sorted(), &paged), (27, true, &page(0, usize::MAX)));
    assert_eq!((page(0, 0), page(usize::MAX, usize::MAX)), (vec![], vec![]));
}

#[test]
fn a_snippet_marks_the_words_that_matched() {
    let corpus = corpus();
    let snippet = |text: &str| {
        let stored = corpus.store.regressions(&corpus.select(text, Sort::Newest).ids).unwrap().remove(0);
        let snippet = corpus.store.snippets(&text.parse().unwrap(), &[stored]).pop_first()?.1;
        let parts = snippet.parts.into_iter().map(|p| if p.matched { format!("[{}]", p.text) } else { p.text });
        Some(format!("{}: {}", snippet.field, parts.collect::<String>()))
    };
    assert_eq!(snippet("char reader").unwrap(), "path: src/main/java/csv/Concurrent[Char]Input[Reader].java");
    assert_eq!(snippet("inputstream").unwrap(), "diff: in = new File[InputStream](name); skipBlanks();");
    assert_eq!(snippet("threads").unwrap(), "tag: [concurrency]");
    assert_eq!(snippet("tag:io -pool"), None);
}

fn seeded() -> TestRunner {
    TestRunner::new(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })
}

#[test]
fn nested_operators_agree_with_arithmetic_on_sets() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(&dir).unwrap();
    // Every message of three of these words. A set of them is the bits of a number.
    let word = |at: usize| ["red", "green", "blue", "grey"][at % 4];
    let records: Vec<_> = (0..64).map(|n| record(&[n, n / 4, n / 16].map(word).join(" "))).collect();
    for segment in records.chunks(40) {
        put_records(&store, segment.to_vec());
        store.search(&SearchRequest::all(Query::default())).unwrap();
    }
    let set = |holds: &dyn Fn(&Record) -> bool| (0..64).map(|n| u64::from(holds(&records[n])) << n).sum::<u64>();
    let phrases = (0..4).map(|n| word(n).to_owned()).chain((0..16).map(|n| [n, n / 4].map(word).join(" ")));
    let mut leaves = vec![("jdk:8".to_owned(), u64::MAX), ("tag:none".to_owned(), 0)];
    for phrase in phrases {
        let holders = set(&|record| record.fixing.subject().unwrap().contains(&phrase));
        leaves.extend([(phrase.replace(' ', "_"), holders), (format!("message:\"{phrase}\""), holders)]);
    }
    let queries = prop::sample::select(leaves).prop_recursive(4, 12, 2, |inner| {
        (inner.clone(), inner, 0..3).prop_map(|((a, of_a), (b, of_b), operator)| match operator {
            0 => (format!("({a} {b})"), of_a & of_b),
            1 => (format!("({a} OR {b})"), of_a | of_b),
            _ => (format!("NOT {a}"), !of_a),
        })
    });
    let outcome = seeded().run(&queries, |(text, expected)| {
        for sort in [Sort::Relevance, Sort::Newest] {
            let ids = store.search(&SearchRequest { sort, ..SearchRequest::all(text.parse().unwrap()) }).unwrap().ids;
            prop_assert_eq!(set(&|record| ids.contains(&record.id)), expected);
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn any_text_is_refused_or_gives_results_that_a_filter_splits_in_two() {
    let corpus = corpus();
    let pieces = "(line|pool|Reader| | |OR|NOT|AND|\\(|\\)|\"|“|-|\\\\|:|#|\\.\\.|>=|tag:|date:|jdk:|test:|9999|é|I/O|\
                  at a\\.B\\.c\\(B\\.java|\\PC){0,12}";
    let accepted = std::cell::Cell::new(0);
    let outcome = seeded().run(&pieces, |text| {
        if let Ok(query) = text.parse::<Query>() {
            accepted.set(accepted.get() + 1);
            for stored in corpus.store.regressions(&corpus.select(&text, Sort::Relevance).ids).unwrap() {
                let parts = corpus.store.snippets(&query, &[stored]).pop_first().map(|(_, snippet)| snippet.parts);
                prop_assert!(parts.is_none_or(|parts| parts.iter().any(|part| part.matched)));
            }
            let total = |text: &str| corpus.select(text, Sort::Newest).total;
            let halves = ["tag:io", "-tag:io"].map(|filter| total(&query.narrowed(filter)));
            prop_assert_eq!(halves[0] + halves[1], total(&text));
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(accepted.get() > 10, "nearly all were refused");
}
