mod generated;
mod keywords;
