mod attribution;
mod damage;
mod retention;
mod scene;
