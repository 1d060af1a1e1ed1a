use std::collections::BTreeMap;

#[derive(serde::Deserialize)]
struct Entry {
    account: String,
    cents: i64,
}

/// Adds up the entries of a JSON list by account.
///
/// ```
/// assert!(ledger::balances("[]").unwrap().is_empty());
/// ```
pub fn balances(text: &str) -> serde_json::Result<BTreeMap<String, i64>> {
    let mut totals = BTreeMap::new();
    for entry in serde_json::from_str::<Vec<Entry>>(text)? {
        *totals.entry(entry.account).or_default() += entry.cents;
    }
    Ok(totals)
}
