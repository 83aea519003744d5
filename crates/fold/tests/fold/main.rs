mod attribution;
mod damage;
mod retention;
mod scene;
mod short_records;
