//! The project in git.

use super::{Check, Exam, Report};
use crate::{coalesce::project::ProjectFolder, config::Key, error::Gaps, scope::blocking, text::counted};

const NAME: &str = "project";

pub async fn examine(exam: &Exam) -> Report {
    let Some(root) = exam.cx.settings.repo_path.clone() else { return Report::without("a project in git") };
    let read = blocking(move || {
        let (folder, mut gaps) = (ProjectFolder::open(&root)?, Gaps::default());
        let nodes = folder.nodes(None)?;
        for part in [nodes.gaps, folder.environments()?.gaps, folder.jobs()?.gaps, folder.subgraphs()?.gaps] {
            gaps.append(part);
        }
        Ok((nodes.items.len(), gaps))
    });
    Report::of([match exam.in_time(read).await {
        Ok((0, gaps)) if gaps.is_empty() => {
            Check::fault(NAME, "The project has no nodes.", format!("Check {} and its branch.", Key::RepoPath))
        }
        Ok((count, gaps)) if gaps.is_empty() => Check::ok(NAME, format!("{} read.", counted(count, "node"))),
        Ok((count, gaps)) => {
            let finding = format!("{} read, but not every file.", counted(count, "node"));
            let remedy = "Commit these again from Coalesce. Until then, answers list them in not_checked.";
            Check::fault(NAME, finding, remedy)
                .with_details(gaps.iter().map(|gap| format!("{}: {}", gap.what, gap.why)))
        }
        Err(error) => Check::failed(NAME, &error),
    }])
}
