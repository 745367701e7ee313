use crate::support::Sandbox;

#[test]
fn a_misspelt_command_exits_with_2_and_suggests_the_right_one() {
    Sandbox::new().run(&["completion"]).fails(2, &["completions"]);
}

#[test]
fn completions_cover_the_global_flags() {
    assert!(Sandbox::new().run(&["completions", "bash"]).text().contains("--data-dir"));
}
