#include "support/process.h"

#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <list>
#include <map>
#include <system_error>
#include <utility>

namespace lull::harness {
namespace {

/// Rounded up, so that a wait ends after its deadline and not before.
int milliseconds(double seconds) {
  return static_cast<int>(std::clamp(std::ceil(1000 * seconds), 0.0, 2e9));
}

}  // namespace

void execute(const Command& command) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words[0], words.data());
  throw std::system_error(errno, std::generic_category(), "cannot run " + command[0]);
}

Process::Process(const std::function<void()>& body, bool with_errors) {
  std::array<int, 2> ends{};
  std::fflush(nullptr);
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) pid_ = fork();
  if (pid_ < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  }
  if (pid_ > 0) {
    close(ends[1]);
    socket_ = ends[0];
    return;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(ends[1], STDIN_FILENO);
  dup2(ends[1], STDOUT_FILENO);
  if (with_errors) dup2(ends[1], STDERR_FILENO);
  int status = EXIT_SUCCESS;
  try {
    body();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    status = EXIT_FAILURE;
  } catch (...) {  // it must not unwind into the parent's code
    status = EXIT_FAILURE;
  }
  std::fflush(nullptr);
  _exit(status);
}

Process::~Process() {
  if (pid_ > 0) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  close(socket_);
}

std::optional<std::string> Process::wait() {
  int status = 0;
  if (pid_ > 0) waitpid(std::exchange(pid_, -1), &status, 0);
  if (WIFSIGNALED(status)) return fmt::format("crashed ({})", strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0) return fmt::format("failed with status {}", WEXITSTATUS(status));
  return std::nullopt;
}

std::optional<std::string> Process::read_line(double seconds) {
  const Stopwatch watch;
  std::size_t end = 0;
  while ((end = pending_.find('\n')) == std::string::npos) {
    pollfd waiting{socket_, POLLIN, 0};
    if (poll(&waiting, 1, milliseconds(seconds - watch.seconds())) == 0)
      throw ProcessError("ran out of time");
    std::array<char, 4096> chunk{};
    const ssize_t count = read(socket_, chunk.data(), chunk.size());
    if (count <= 0)
      return pending_.empty() ? std::nullopt : std::optional(std::exchange(pending_, ""));
    pending_.append(chunk.data(), count);
  }
  std::string line = pending_.substr(0, end);
  pending_.erase(0, end + 1);
  return line;
}

void Process::drain() {
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = recv(socket_, chunk.data(), chunk.size(), MSG_DONTWAIT)) > 0;)
    pending_.append(chunk.data(), count);
}

void Process::send(std::string_view bytes, double seconds) const {
  for (const Deadline end(seconds); !bytes.empty();) {
    pollfd waiting{socket_, POLLOUT, 0};
    if (poll(&waiting, 1, milliseconds(end.left())) == 0) throw ProcessError("ran out of time");
    const ssize_t count = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno != EAGAIN) return;
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

std::string Process::ask(const std::string& line, double seconds) {
  send(line + '\n', seconds);
  if (auto answer = read_line(seconds)) return *answer;
  throw ProcessError(wait().value_or("ended without an answer"));
}

std::string Process::finish(double seconds) {
  const Stopwatch watch;
  std::string output;
  while (const auto line = read_line(seconds - watch.seconds()))
    output += (output.empty() ? "" : "\n") + *line;
  if (const auto failure = wait()) throw ProcessError(output.empty() ? *failure : output);
  return output;
}

std::string run_command(const Command& command) {
  constexpr double kSeconds = 600;
  Process process([&] { execute(command); }, /*with_errors=*/true);
  shutdown(process.descriptor(), SHUT_WR);  // or one that reads its input would wait
  return process.finish(kSeconds);
}

std::string cpu_model() {
  std::map<std::string, std::string> fields;
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const std::size_t colon = line.find(": ");
    if (colon != std::string::npos)
      fields[line.substr(0, line.find_first_of("\t:"))] = line.substr(colon + 2);
  }
  return fmt::format("{} {}{} {}{}", fields["model name"] + fields["uarch"], fields["cpu family"],
                     fields["CPU implementer"], fields["model"], fields["CPU part"]);
}

bool is_emulated() {
  // qemu-user makes up the machine that uname gives, but not the kernel's own word for it.
  utsname told{};
  std::string real;
  uname(&told);
  std::ifstream("/proc/sys/kernel/arch") >> real;
  std::string line;
  std::getline(std::ifstream("/proc/cpuinfo"), line, '\0');
  const bool is_x86_inside =
      line.find("vendor_id") != std::string::npos && told.machine != std::string_view("x86_64");
  const bool is_qemu_system = line.find("QEMU TCG") != std::string::npos ||
                              line.find("CPU implementer\t: 0x00") != std::string::npos;
  return (!real.empty() && real != told.machine) || is_x86_inside || is_qemu_system;
}

int core_count() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void run_jobs(const std::vector<std::function<void()>>& jobs, double seconds_each,
              const Deadline& deadline,
              const std::function<void(std::size_t, const Ending&)>& done) {
  struct Running {
    Running(std::size_t job, const std::function<void()>& body) : index(job), process(body, true) {}
    std::size_t index;
    Process process;
    Stopwatch age;
  };
  std::list<Running> running;
  for (std::size_t next = 0; (next < jobs.size() || !running.empty()) && !deadline.has_passed();) {
    for (; next < jobs.size() && std::ssize(running) < core_count(); ++next)
      running.emplace_back(next, jobs[next]);

    std::vector<pollfd> waiting;
    for (const Running& job : running) waiting.push_back({job.process.descriptor(), POLLIN, 0});
    poll(waiting.data(), waiting.size(), milliseconds(deadline.within(0.2)));

    auto state = waiting.begin();
    running.remove_if([&](Running& job) {
      // A job that only prints is not finished, and must not hold up the others.
      const double left = seconds_each - job.age.seconds();
      if (((state++)->revents & POLLHUP) == 0 && left > 0) {
        job.process.drain();
        return false;
      }
      Ending ending{};
      try {
        ending.output = job.process.finish(left);
      } catch (const ProcessError& failure) {
        ending = {true, failure.what()};
      }
      done(job.index, ending);
      return true;
    });
  }
}

}  // namespace lull::harness
