tenon_add_bundled_plugin(executor_eager
  SOURCES
    eviction.cpp
    faults.cpp
    interpreter.cpp
    job.cpp
    machine.cpp
    plugin.cpp
    recipe_book.cpp
    recomputation.cpp
    script.cpp
    script_run.cpp
    settings.cpp
    store.cpp
    worker.cpp
  PROVIDES executor:eager interpreter:eager
  LIBRARIES tenon_execution Threads::Threads)
