//! `skills_list`, `skill_view` and `skill_manage`.

mod list;
mod manage;
mod reply;
mod view;

use std::sync::Arc;

use crate::tool::Tool;

pub(crate) fn tools() -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(list::SkillsList::new()),
        Arc::new(view::SkillView::new()),
        Arc::new(manage::SkillManage::new()),
    ]
}
