//! Where a principal's memory and `always` approvals are stored.

use hermes_core::Principal;

use crate::{Accounts, Document, Replicas, Result, Store};

#[derive(Clone, Copy)]
pub enum Documents<'a> {
    /// The owner's, which only replicas keep in the store.
    Shared(&'a dyn Replicas),
    OfUser(&'a dyn Accounts, &'a Principal),
}

impl<'a> Documents<'a> {
    /// `None` where they are the home's files.
    pub fn of(store: &'a dyn Store, owner: &'a Principal) -> Option<Self> {
        match owner.is_owner() {
            true => store.replicas().map(Self::Shared),
            false => Some(Self::OfUser(store.accounts(), owner)),
        }
    }

    pub async fn get(self, name: &str) -> Result<Option<Document>> {
        match self {
            Self::Shared(store) => store.document(Principal::OWNER, name).await,
            Self::OfUser(store, user) => {
                let mut found = store.user_documents(user, name).await?.into_iter();
                Ok(found.find(|(own, _)| own == name).map(|(_, document)| document))
            }
        }
    }

    /// [`crate::Refusal::Stale`] unless the stored one still has the revision `replaces`.
    pub async fn save(self, name: &str, text: &str, replaces: Option<i64>) -> Result<()> {
        match self {
            Self::Shared(store) => {
                store.save_document(Principal::OWNER, name, text, replaces).await
            }
            Self::OfUser(store, user) => {
                store.save_user_document(user, name, text, replaces, None).await
            }
        }
    }
}
