//! The settings that a cloned profile does not take.

use super::{Draft, tree};
use crate::keys::api;
use crate::keys::secrets::PRESERVE_EXISTING;
use crate::{Result, path};

impl Draft {
    /// Removes what would make a clone answer on its parent's port or to its parent's key.
    pub fn drop_api_identity(&mut self) -> Result<()> {
        let identity = [&api::PORT.spec, &api::KEY.spec, &api::ENABLED.spec];
        for spec in identity {
            for spelling in spec.spellings().iter().map(String::as_str).chain(spec.variable) {
                tree::take(&mut self.tree, &path::declared(spelling));
            }
            self.remove_lines(|entry| Some(entry.name.as_str()) == spec.variable)?;
        }
        // The clone runs the same secret sources, so an empty line must stand in their way.
        let mut preserved = self.before.get(&PRESERVE_EXISTING);
        for name in identity.iter().filter_map(|spec| spec.variable) {
            if self.layers().fetched.secrets.iter().any(|secret| secret.name == name) {
                self.set_line(name, "")?;
                preserved.retain(|listed| listed != name);
                preserved.push(name.to_owned());
                let key = path::declared(PRESERVE_EXISTING.path());
                tree::put(&mut self.tree, &key, preserved.clone().into())?;
            }
        }
        Ok(())
    }
}
