//! All that an earlier release offered is still there. See README.md in this folder.

mod shared;
mod v0_1_0;
mod v0_2_0;
