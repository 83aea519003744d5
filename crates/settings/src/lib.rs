//! The one table of settings behind the RTL_ variables and the flags of rtl trace.
