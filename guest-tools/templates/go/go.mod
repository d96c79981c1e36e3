module tools

go 1.24

require toolcell v0.0.0

replace toolcell => ./toolcell
