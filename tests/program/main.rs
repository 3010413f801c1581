//! The program as its users run it. FFmpeg makes the inputs and reads the outputs, so that no
//! fault can cancel itself out.

mod cuda;
mod errors;
mod footage;
mod media;
mod settings;
#[path = "../support/standin.rs"]
mod standin;
mod window;
mod workshop;
