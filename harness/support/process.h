// Child processes with deadlines. Commands are argument lists and never pass through a shell.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/timing.h"

namespace lull::harness {

using Command = std::vector<std::string>;

/// Replaces this process with `command`. Throws if it cannot.
[[noreturn]] void execute(const Command& command);

/// A child that is killed when this object, or this process, goes away.
class Process {
 public:
  /// Runs `body` in a fork. An exception is printed and becomes a failing exit status.
  /// The child's output comes back through read_line, and with `with_errors` so does its stderr.
  Process(const std::function<void()>& body, bool with_errors);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Throws ProcessError after `seconds`. That the child has ended shows only when reading.
  void send(std::string_view bytes, double seconds) const;

  /// Sends a line and returns the answer. Throws ProcessError if the child ends or is too slow.
  std::string ask(const std::string& line, double seconds);

  /// Nothing at the end of the output. Throws ProcessError after `seconds`.
  std::optional<std::string> read_line(double seconds);

  /// Waits for the end and returns the remaining output. Throws ProcessError with it on failure.
  std::string finish(double seconds);

  /// Keeps what the child has printed so far, so that it can go on.
  void drain();

  [[nodiscard]] int descriptor() const { return socket_; }

 private:
  /// How it failed, or nothing.
  std::optional<std::string> wait();

  pid_t pid_ = -1;
  int socket_ = -1;
  std::string pending_;
};

struct ProcessError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Runs a command to its end and returns what it printed.
std::string run_command(const Command& command);

/// Virtual machines often blur the name, so this has the family and model numbers too.
std::string cpu_model();

/// The cores that this process may use.
int core_count();

/// Whether this process runs under qemu or the like.
bool is_emulated();

struct Ending {
  bool has_failed;
  std::string output;  // or how it failed
};

/// Runs each job in a fork of its own, core_count() at a time, and reports each as it ends. At the
/// deadline it kills those that still run, and reports no more.
void run_jobs(const std::vector<std::function<void()>>& jobs, double seconds_each,
              const Deadline& deadline,
              const std::function<void(std::size_t job, const Ending& ending)>& done);

}  // namespace lull::harness
