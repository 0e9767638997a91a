//! The recipes of sedge: features, network, losses, schedule and decoding.
//!
//! ```
//! let recipe = sedge_recipes::Recipe::load("dcase2019", &["training.batch=8"])?;
//! assert_eq!(recipe.training.batch, 8);
//! # Ok::<(), sedge_recipes::RecipeError>(())
//! ```

mod choices;
mod load;
mod recipe;

pub use choices::{
    Block, Derived, Fitted, FrameLoss, Head, Initialisation, Kept, OffsetRounding, Scaling,
    Selection, TeacherStart,
};
pub use load::{BUILT_IN, RecipeError};
pub use recipe::{Augment, Boxes, Decoding, Loss, Network, Recipe, Teacher, Training};
