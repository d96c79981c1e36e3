//! The methods that the settings of a plugin and of an MCP server have in common.

/// Writes the setters of the fields `tools`, `prefix` and `approve`.
///
/// Those fields cannot be a struct of their own, because serde refuses no unknown key in a table
/// that has a flattened part.
macro_rules! tool_setters {
    () => {
        /// Takes only these of its tools.
        #[must_use]
        pub fn tools(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
            self.tools = Some(names.into_iter().map(Into::into).collect());
            self
        }

        /// Puts this before the name of each of its tools.
        #[must_use]
        pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
            self.prefix = prefix.into();
            self
        }

        /// Makes each call of this tool wait for a person.
        #[must_use]
        pub fn approve(mut self, tool: impl Into<String>) -> Self {
            self.approve.push(tool.into());
            self
        }
    };
}

pub(super) use tool_setters;
