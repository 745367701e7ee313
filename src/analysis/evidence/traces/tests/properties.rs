//! What holds for any input, however tangled or damaged.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Few ids, so that copies, namesakes, orphans and cycles are common.
fn tangle() -> impl Strategy<Value = Vec<String>> {
    let extras = prop::sample::subsequence(&["error", "client", "server", "consumer"], 0..3);
    let service = prop::sample::select(&["web", "db", "edge-proxy"]);
    let span = (1..14, 0..16, service, 0..100, 0..100, extras).prop_map(
        |(id, parent, service, start, length, extras)| {
            format!("{id} {parent} {service} op {start} {} {}\n", start + length, extras.join(" "))
        },
    );
    prop::collection::vec(span, 1..30)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_spans_make_a_sound_tree(lines in tangle()) {
        let spans = sample::spans("a", &lines.concat());
        let trace = &Trace::all(&spans)[0];
        prop_assert_eq!(trace.nodes.len() + trace.counts.duplicates, spans.len());
        for (index, node) in trace.nodes.iter().enumerate() {
            prop_assert!(node.link.parent().is_none_or(|parent| parent < index));
            prop_assert!((0..=node.duration_ns()).contains(&trace.self_ns(index)));
            let own_ns: i64 = trace.critical_path(index).iter().map(|stretch| stretch.own_ns).sum();
            prop_assert_eq!(own_ns, node.duration_ns());
        }
        prop_assert_eq!(trace.blame().is_some(), spans.iter().any(Span::failed));
    }

    #[test]
    fn any_cut_leaves_a_tree_that_holds_the_culprit(lines in tangle(), max_rows in 1..12usize) {
        let spans = sample::spans("a", &lines.concat());
        let view = summarise(&spans, &Focus { max_rows, ..Focus::default() }).typical.remove(0);
        prop_assert!(view.rows.len() <= max_rows && view.rows[0].depth == 0);
        prop_assert!(view.rows.windows(2).all(|pair| pair[1].depth <= pair[0].depth + 1));
        prop_assert_eq!(view.rows.iter().any(|row| row.culprit), view.overview.culprit.is_some());
    }

    #[test]
    fn the_order_of_the_records_does_not_matter(lines in tangle()) {
        let mut spans = sample::spans("a", &lines.concat());
        spans.sort_by_key(|span| span.id);
        spans.dedup_by_key(|span| span.id);
        let forwards = summarise(&spans, &Focus::default());
        spans.reverse();
        prop_assert_eq!(summarise(&spans, &Focus::default()), forwards);
    }

    #[test]
    fn damaged_bytes_are_read_or_refused(
        document in prop::sample::select(formats::documents()),
        place in any::<prop::sample::Index>(),
        removed in 0..4usize,
        inserted in prop::sample::select(vec![
            &b""[..], b"\xff", b"\"", b"[", b"}", b"-", b"\n", b"e99", b"99999999999999999999",
        ]),
    ) {
        let mut bytes = document.1.to_string().into_bytes();
        let start = place.index(bytes.len() - removed);
        bytes.splice(start..start + removed, inserted.iter().copied());
        match read(&bytes[..]) {
            Ok(read) => {
                let summary = summarise(&read.spans, &Focus::default());
                prop_assert!(summary.span_count == read.spans.len() && summary.span_count <= 3);
            }
            Err(error) => prop_assert!(!error.to_string().contains("pool closed")),
        }
    }
}
