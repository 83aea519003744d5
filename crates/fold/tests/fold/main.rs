mod attribution;
mod damage;
mod retention;
mod scene;
mod short_kernels;
mod short_records;
