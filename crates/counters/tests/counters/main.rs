mod definitions;
mod occupancy;
mod planning;
mod readings;
