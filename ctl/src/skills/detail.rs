//! Shows one skill.

use hermes_proto::v1::SkillDetail;

use crate::output::{self, Table, Tone, paint, safe};

pub(super) fn print_detail(detail: &SkillDetail) {
    let Some(skill) = &detail.skill else { return };
    outln!("{}  {}", paint(Tone::Bold, &skill.name), paint(tone(&skill.status), &skill.status));
    outln!("{}\n{}", safe(&skill.description), paint(Tone::Dim, &skill.path));
    for (heading, requirements) in
        [("VARIABLE", &detail.variables), ("CREDENTIAL FILE", &detail.files)]
    {
        if requirements.is_empty() {
            continue;
        }
        let mut table = Table::new([heading, "STATUS", "NOTE"]);
        for it in requirements {
            let hosts = format!("only for {}", it.hosts.join(", "));
            let notes = [
                if it.hosts.is_empty() { "" } else { &hosts },
                if it.optional { "optional" } else { "" },
                if it.prompt == it.name { "" } else { &it.prompt },
                &it.help,
            ];
            let note =
                notes.into_iter().filter(|note| !note.is_empty()).collect::<Vec<_>>().join("; ");
            table.toned_row([
                (Tone::Plain, &it.name),
                (tone(&it.status), &it.status),
                (Tone::Plain, &note),
            ]);
        }
        outln!();
        table.print();
    }
    if !detail.settings.is_empty() {
        let mut table = Table::new(["SETTING", "VALUE", "NOTE"]);
        for setting in &detail.settings {
            table.row([
                setting.key.as_str(),
                if setting.value.is_empty() { "(not set)" } else { setting.value.as_str() },
                &setting.description,
            ]);
        }
        outln!();
        table.print();
    }
    if !detail.supporting_files.is_empty() {
        outln!("\nFiles: {}", safe(&detail.supporting_files.join(", ")));
    }
    if !detail.setup_note.is_empty() {
        outln!("\n{}", safe(&detail.setup_note));
    }
    skill.problems.iter().for_each(output::warning);
}

pub(super) fn tone(status: &str) -> Tone {
    match status {
        "available" | "present" => Tone::Good,
        "setup_needed" | "missing" | "untrusted" => Tone::Warning,
        "refused" => Tone::Bad,
        _ => Tone::Dim,
    }
}
