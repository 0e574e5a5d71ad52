//! Views, and the engines that serve them.
