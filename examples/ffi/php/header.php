<?php

// Prints the file for ffi.preload, which takes the names of the scope and the library from its first lines.

declare(strict_types=1);

require __DIR__ . '/Idtally.php';

printf("#define FFI_SCOPE \"idtally\"\n#define FFI_LIB \"%s\"\n%s", Idtally\LIBRARY, Idtally\declarations());
