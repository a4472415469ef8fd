//! The web tools and the browser.

keys! {}
