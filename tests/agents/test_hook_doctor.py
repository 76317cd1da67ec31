"""What `hook doctor` prints. Its answer in each situation is tested in tests/slow/test_live_doctor.py."""

from hook_situations import Machine


def test_only_installed_hooks_decide_its_status_and_its_advice_mends_them(project):
    assert "codex: not installed; run `attest hook install codex`" in project.attest("hook doctor").out
    Machine(project, "claude-code").program.unlink()
    said = project.attest("hook doctor", 1).out
    assert "claude-code: will NOT work with the hooks in .claude/settings.json" in said
    assert "next     run `attest hook install claude-code`\n" in said
    project.attest("hook install claude-code")
    assert "claude-code: will run the hooks in .claude/settings.json" in project.attest("hook doctor").out
