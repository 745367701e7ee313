//! Parts an event's JSON into what is kept for ever and what can be erased.

use serde_json::Value;

const CONTENT: &str = "content";

/// Takes out every member named `content`, leaving null, in the order that `put_back` expects.
pub fn take_out(event: &mut Value) -> Vec<Value> {
    let mut taken = Vec::new();
    visit(event, &mut |content| {
        taken.push(content.take());
        true
    });
    taken
}

/// Members for which nothing is left are removed, so that they read as their defaults.
pub fn put_back(event: &mut Value, contents: Vec<Value>) {
    let mut contents = contents.into_iter();
    visit(event, &mut |content| contents.next().map(|kept| *content = kept).is_some());
}

/// Objects keep their members sorted, so the order is the same each time.
fn visit(value: &mut Value, keep: &mut impl FnMut(&mut Value) -> bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, keep)),
        Value::Object(members) => members.retain(|name, member| {
            if name == CONTENT {
                return keep(member);
            }
            visit(member, keep);
            true
        }),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
    }
}
