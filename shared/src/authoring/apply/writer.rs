//! Writing a draft, node by node. Coalesce has no transaction, so a failure undoes what came before it.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use crate::{
    authoring::{Draft, diff, draft::NEW},
    coalesce::{Definition, Id},
    context::Context,
    error::{ErrorKind, Gaps, Result},
    jobs::StepState,
    writes::{Trail, changed_meanwhile, recovered, verified},
};

#[derive(Serialize)]
pub struct Written {
    node: String,
    id: Id,
    change: &'static str,
    diff: String,
}

#[derive(Serialize)]
pub struct NotKept {
    pub node: String,
    /// From what was sent to what was read back.
    diff: String,
}

pub enum Undo<'a> {
    Delete { id: Id, step: usize },
    PutBack { before: &'a Definition, written: Definition, step: usize },
}

pub struct Writer<'a> {
    pub cx: &'a Context,
    pub draft: &'a Draft,
    pub trail: &'a Trail,
    /// The real id behind each placeholder.
    pub ids: HashMap<String, String>,
    /// The nodes that were there before a create, so that one whose reply is lost can be told from them.
    pub known: Option<HashSet<Id>>,
    pub undo: Vec<Undo<'a>>,
    pub written: Vec<Written>,
    pub not_kept: Vec<NotKept>,
    pub warnings: Vec<String>,
    pub gaps: Gaps,
}

impl<'a> Writer<'a> {
    pub fn new(cx: &'a Context, draft: &'a Draft, trail: &'a Trail) -> Self {
        Self {
            cx,
            draft,
            trail,
            ids: HashMap::new(),
            known: None,
            undo: Vec::new(),
            written: Vec::new(),
            not_kept: Vec::new(),
            warnings: draft.warnings.clone(),
            gaps: draft.gaps.clone(),
        }
    }

    pub async fn write_all(&mut self) -> Result<()> {
        for (position, change) in self.draft.changes.iter().enumerate() {
            // The steps before this one took time.
            if let Some(before) = change.before.as_ref().filter(|_| position > 0)
                && diff::was_edited(before, &self.read(&change.id).await?)
            {
                return Err(changed_meanwhile(change.label()));
            }
            let (id, node) = match (&change.before, &change.after) {
                (None, Some(after)) => (self.create(change, after).await?, after.label()),
                (Some(before), Some(after)) => {
                    let wanted = self.with_real_ids(after);
                    let step = self.trail.step(format!("replace {}", before.label()), self.put(&wanted)).await?.0;
                    let written = self.read_back(wanted, step).await?;
                    self.undo.push(Undo::PutBack { before, written, step });
                    (change.id.clone(), after.label())
                }
                (_, None) => {
                    self.trail.step(format!("delete {}", change.label()), self.delete(&change.id)).await?;
                    (change.id.clone(), change.label())
                }
            };
            self.written.push(Written { node, id, change: change.verb(), diff: self.draft.diff_of(change) });
        }
        Ok(())
    }

    pub fn with_real_ids(&mut self, definition: &Definition) -> Definition {
        let mut definition = definition.clone();
        definition.swap_ids(&mut |id| {
            let fresh = || uuid::Uuid::new_v4().to_string();
            id.starts_with(NEW).then(|| self.ids.entry(id.to_owned()).or_insert_with(fresh).clone())
        });
        definition
    }

    pub async fn read(&self, id: &Id) -> Result<Definition> {
        self.cx.coalesce.definition(&self.draft.home, id).await
    }

    pub async fn put(&self, wanted: &Definition) -> Result<()> {
        let (sent, id) = (self.cx.coalesce.replace_node(&self.draft.home, wanted).await, wanted.id());
        recovered(sent, || async { Ok((!diff::was_edited(wanted, &self.read(&id).await?)).then_some(())) }).await
    }

    async fn delete(&self, id: &Id) -> Result<()> {
        let is_gone = || async {
            match self.read(id).await {
                Err(error) if error.kind == ErrorKind::NotFound => Ok(true),
                read => read.map(|_| false),
            }
        };
        verified(self.cx.coalesce.delete_node(&self.draft.home, id).await, is_gone).await
    }

    /// The node as Coalesce has it now, or as it was sent if that cannot be read.
    pub async fn read_back(&mut self, sent: Definition, step: usize) -> Result<Definition> {
        let stored = self.read(&sent.id()).await;
        let Some(stored) = self.gaps.keep(format!("Whether Coalesce kept all of {}", sent.label()), stored) else {
            return Ok(sent);
        };
        // Later steps point other nodes at this name.
        if !stored.label().eq_ignore_ascii_case(&sent.label()) {
            self.trail.mark(step, StepState::Sent).await;
            let (wanted, found) = (sent.label(), stored.label());
            return Err(
                ErrorKind::InDoubt.because(format!("Coalesce accepted {wanted}, but the node is still {found}."))
            );
        }
        let diff = diff::lost(&sent, &stored, &|node, column| self.draft.name_of(node, column));
        self.not_kept.extend((!diff.is_empty()).then(|| NotKept { node: sent.label(), diff }));
        Ok(stored)
    }

    /// Newest first. What cannot be undone stays on the trail as done.
    pub async fn undo_all(&mut self) {
        for undo in std::mem::take(&mut self.undo).into_iter().rev() {
            self.cx.progress("Undoing what was written");
            match undo {
                Undo::Delete { id, step } => {
                    if let Err(error) = self.delete(&id).await {
                        if matches!(error.kind, ErrorKind::NotFound | ErrorKind::InDoubt) {
                            self.trail.mark(step, StepState::Sent).await;
                        }
                        continue;
                    }
                    let steps = self.cx.journal.notes().steps.0;
                    let is_defined = steps.get(step + 1).is_some_and(|next| next.state != StepState::Refused);
                    for step in step..=step + usize::from(is_defined) {
                        self.trail.mark(step, StepState::Undone).await;
                    }
                }
                Undo::PutBack { before, written, step }
                    if self.read(&before.id()).await.is_ok_and(|now| !diff::was_edited(&written, &now))
                        && self.put(before).await.is_ok() =>
                {
                    self.trail.mark(step, StepState::Undone).await
                }
                _ => {}
            }
        }
    }
}
