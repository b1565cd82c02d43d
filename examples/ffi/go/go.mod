module idtally

go 1.19
