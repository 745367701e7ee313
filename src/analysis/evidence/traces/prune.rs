//! Chooses the rows of a tree that matter most.

/// What is known of a row in a tree that is listed from top to bottom.
pub struct PrunableRow {
    pub depth: usize,
    pub culprit: bool,
    pub error: bool,
    pub duration_ms: f64,
    /// Rows below it that an earlier cut removed.
    pub hidden: usize,
}

pub struct KeptSpans {
    pub index: usize,
    /// Counting only ancestors that were kept.
    pub depth: usize,
    pub hidden: usize,
}

/// Keeps the culprit, the way to it, other errors and then the longest spans, with their ancestors.
pub fn prune(rows: &[PrunableRow], max: usize) -> Vec<KeptSpans> {
    let parents = parents(rows);
    let mut weights: Vec<_> =
        rows.iter().map(|row| (row.culprit, row.error, (row.duration_ms * 1e3) as u64)).collect();
    for (index, parent) in parents.iter().enumerate().rev() {
        if let Some(parent) = *parent {
            weights[parent] = weights[parent].max(weights[index]);
        }
    }
    let mut by_weight: Vec<usize> = (0..rows.len()).collect();
    by_weight.sort_by_key(|index| std::cmp::Reverse((rows[*index].culprit, weights[*index])));
    let mut wanted = vec![false; rows.len()];
    by_weight.iter().take(max).for_each(|index| wanted[*index] = true);

    let mut kept: Vec<KeptSpans> = Vec::new();
    let mut stand_ins: Vec<Option<usize>> = Vec::with_capacity(rows.len());
    for (index, row) in rows.iter().enumerate() {
        let above = parents[index].and_then(|parent| stand_ins[parent]);
        if wanted[index] {
            let depth = above.map_or(0, |above| kept[above].depth + 1);
            stand_ins.push(Some(kept.len()));
            kept.push(KeptSpans { index, depth, hidden: row.hidden });
        } else {
            stand_ins.push(above);
            above.into_iter().for_each(|above| kept[above].hidden += 1 + row.hidden);
        }
    }
    kept
}

fn parents(rows: &[PrunableRow]) -> Vec<Option<usize>> {
    let mut open = Vec::new();
    let parent = |(index, row): (usize, &PrunableRow)| {
        open.truncate(row.depth);
        let parent = open.last().copied();
        open.push(index);
        parent
    };
    rows.iter().enumerate().map(parent).collect()
}
