#[test]
fn adds_up() {
    let text = r#"[{"account": "cash", "cents": 3}, {"account": "cash", "cents": 4}]"#;
    assert_eq!(ledger::balances(text).unwrap()["cash"], 7);
}

#[test]
fn an_entry_needs_an_account() {
    assert!(ledger::balances(r#"[{"cents": 3}]"#).is_err());
}
