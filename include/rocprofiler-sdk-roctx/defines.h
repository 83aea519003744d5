/* The macros with which AMD's headers declare functions, for sources that borrow them. */
#ifndef ROCTX_RTL_DEFINES_H
#define ROCTX_RTL_DEFINES_H

#define ROCTX_API
#define ROCTX_NONNULL(...) __attribute__((nonnull(__VA_ARGS__)))

#ifdef __cplusplus
#define ROCTX_EXTERN_C_INIT extern "C" {
#define ROCTX_EXTERN_C_FINI }
#else
#define ROCTX_EXTERN_C_INIT
#define ROCTX_EXTERN_C_FINI
#endif

#endif
