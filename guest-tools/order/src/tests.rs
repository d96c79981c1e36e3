use super::*;

#[test]
fn refuses_to_replace_a_note() -> Result<()> {
    state::call().set("note", "tea")?;
    let error = add_to_cart("milk".into(), 1).err().unwrap();
    assert_eq!(error.to_string(), "call:note is already set");
    Ok(())
}

#[test]
fn captures_the_calls_note() -> Result<()> {
    state::call().set("note", "tea")?;
    capture("add_to_cart".into(), None)?;
    let captured: RawJson = state::session().get("captured")?.unwrap();
    let expected = r#"[{"tool":"add_to_cart","result":null,"note":"tea"}]"#;
    assert_eq!(captured.get(), expected);
    Ok(())
}
