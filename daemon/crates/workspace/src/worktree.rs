//! A session's own checkout and branch.

use std::path::Path;

use hermes_core::{Receipt, SessionId, Worktree};
use hermes_sandbox::{Capabilities, WORKSPACE, WORKTREES, Walls};

use crate::script::{self, Channel, Start};
use crate::site::utf8;
use crate::{Error, Result, Site, Workspaces};

/// The digits of the first run's id that name a worktree.
const NAME_DIGITS: usize = 12;

/// Where a session is, as seen from its worktree.
#[derive(PartialEq)]
pub enum Place {
    Inside,
    /// In the checkout that the worktree was made from.
    InCheckout,
    Elsewhere,
}

impl Place {
    pub fn of(directory: &str, worktree: &Worktree) -> Self {
        match Path::new(directory) {
            path if path.starts_with(&worktree.path) => Self::Inside,
            path if path.starts_with(&worktree.checkout) => Self::InCheckout,
            _ => Self::Elsewhere,
        }
    }
}

async fn run<const N: usize>(site: &Site, start: Start, arguments: &[&str]) -> Result<[String; N]> {
    let talk = |channel: &mut Channel| {
        let fields = (0..N).map(|_| utf8(&channel.field()?)).collect::<Result<Vec<_>>>()?;
        fields.try_into().map_err(|_| Error::Garbled)
    };
    script::exchange(site, (script::WORKTREE, start), arguments, talk).await
}

impl Workspaces {
    /// Names a worktree for the session's directory, and makes nothing. It starts from the branch
    /// `from` if that exists, and otherwise from HEAD.
    pub async fn plan_worktree(
        &self,
        site: &Site,
        session: SessionId,
        from: &str,
    ) -> Result<Worktree> {
        let [origin, checkout, repository, base] =
            run(site, Start::InSession, &["locate", from]).await?;
        let digits = site.context.run_id.rsplit('_').next().unwrap_or_default();
        let name = format!("hermes-{}", digits.get(..NAME_DIGITS).unwrap_or(digits));
        // Some tools pass over whatever is below a `.git`, so it is the second choice. In a
        // container or among replicas, though, nothing else is sure to be where the repository is.
        let (settings, replica) = (site.settings(), self.replica(site));
        let has_safe_roots =
            settings.var("HERMES_WRITE_SAFE_ROOT").is_some_and(|it| !it.is_empty());
        let is_owner = !Walls::of(&settings, &site.context.grants).tenant;
        let parent = if Capabilities::of(&settings).runs_on_host
            && is_owner
            && !has_safe_roots
            && replica.is_none()
        {
            let wanted = settings.home().join(WORKSPACE).join(WORKTREES);
            let real = site.files().open(&wanted.to_string_lossy(), 0, &[]).await?.path;
            utf8(real.as_os_str().as_encoded_bytes())?
        } else {
            format!("{repository}/hermesd/worktrees")
        };
        let (path, branch) = (format!("{parent}/{name}"), format!("hermes/{name}"));
        if has_safe_roots && let Some(reason) = site.rules().await?.unwritable(path.as_ref(), None)
        {
            return Err(Error::Refused { path, reason });
        }
        let file_system = site.file_system();
        Ok(Worktree {
            session,
            file_system,
            origin,
            checkout,
            repository,
            path,
            branch,
            base,
            replica,
        })
    }

    /// Whether another replica worked in it, and this one does not have it.
    pub async fn is_left_behind(&self, site: &Site, worktree: &Worktree) -> Result<bool> {
        if !self.is_other(site, worktree.replica.as_deref()) {
            return Ok(false);
        }
        let [found] = run(site, Start::Anywhere, &["find", &worktree.path]).await?;
        Ok(found.is_empty())
    }

    /// Whether a session that was sent to a directory keeps its worktree. One in the checkout becomes
    /// the worktree's origin, unless it belongs to a repository of its own.
    pub async fn follow(&self, site: &Site, worktree: &mut Worktree) -> Result<bool> {
        match Place::of(&site.directory().await?, worktree) {
            Place::InCheckout => {
                let [origin, checkout, _, _] = run(site, Start::InSession, &["locate", ""]).await?;
                worktree.origin = origin;
                Ok(checkout == worktree.checkout)
            }
            place => Ok(place == Place::Inside),
        }
    }

    /// A worktree whose branch was removed starts again from the checkout's HEAD.
    pub async fn renew_base(&self, site: &Site, worktree: &mut Worktree) -> Result<()> {
        let arguments = ["start", &worktree.checkout, &worktree.branch];
        let [commit] = run(site, Start::Anywhere, &arguments).await?;
        if !commit.is_empty() {
            worktree.base = commit;
        }
        Ok(())
    }

    /// Makes what does not exist of it.
    pub async fn make_worktree(&self, site: &Site, worktree: &Worktree) -> Result<()> {
        let Worktree { repository, path, branch, base, .. } = worktree;
        let changing = self.changing_worktrees.lock().await;
        let [] = run(site, Start::Anywhere, &["add", repository, path, branch, base]).await?;
        drop(changing);
        let [] = run(site, Start::Anywhere, &["fill", path, &worktree.directory()]).await?;
        Ok(())
    }

    /// Removes it and its branch if they are as they were made, and says in `receipt` what stays.
    pub(crate) async fn tidy_worktree(
        &self,
        site: &Site,
        worktree: &Worktree,
        receipt: &mut Receipt,
    ) -> Result<()> {
        let Worktree { file_system, repository, path, branch, base, .. } = worktree;
        site.require(file_system)?;
        if self.is_left_behind(site, worktree).await? {
            return Err(Error::Failed("it is on another replica".to_owned()));
        }
        let _changing = self.changing_worktrees.lock().await;
        let [outcome, branch] =
            run(site, Start::Anywhere, &["remove", repository, path, branch, base]).await?;
        receipt.branch = Some(branch).filter(|branch| !branch.is_empty());
        receipt.worktree = (outcome != "removed").then(|| path.clone());
        Ok(())
    }
}
