BEGIN { print "#include \"docs_scene.h\"" >out }
/^```$/ { if (inside) print "}};" >out; inside = 0 }
inside { print (/^#include/ ? "" : $0) >out }
/^```cpp$/ {
  inside = 1
  printf "struct Example%d : Scene { void run() {\n#line %d \"%s\"\n", ++count, FNR + 1, FILENAME >out
}
END { exit count == 0 }
